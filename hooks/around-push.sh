# Runs the rest of the pre-push hook first, with its arguments and stdin. Only if that agrees is the state pushed.
hook=$1
shift
GRIND_IN_PRE_PUSH=1 "$hook" "$@" || exit
# Pre-commit runs a hook that it has displaced before its own checks, which may yet refuse.
[ -n "$PRE_COMMIT_RUNNING_LEGACY" ] || export GRIND_PUSH_ACCEPTED=1
/bin/sh "${0%/*}/pre-push.sh" "$@" </dev/null
exit 0
