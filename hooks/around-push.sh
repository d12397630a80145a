# Runs the rest of the pre-push hook first, with its arguments and stdin. Only if that agrees is the state pushed.
hook=$1
shift
# Git LFS installs its hook only where there is none. If ours has taken its place, ours does its work.
if [ -n "$(git config filter.lfs.clean)" ] && grep -q '^# Made by .git grind' "$hook" && ! grep -q lfs "$hook" &&
	storage=$(git config --default lfs lfs.storage) &&
	(cd "$(git rev-parse --git-common-dir)" && ls -d "$storage"/objects/??) >/dev/null 2>&1; then
	updates=$(cat)
	replay() { [ -z "$updates" ] || printf '%s\n' "$updates"; }
	replay | GRIND_IN_PRE_PUSH=1 "$hook" "$@" || exit
	replay | git lfs pre-push "$@" || exit
else
	GRIND_IN_PRE_PUSH=1 "$hook" "$@" || exit
fi
# Pre-commit runs a hook that it has displaced before its own checks, which may yet refuse.
[ -n "$PRE_COMMIT_RUNNING_LEGACY" ] || export GRIND_PUSH_ACCEPTED=1
/bin/sh "${0%/*}/pre-push.sh" "$@" </dev/null
exit 0
