# Runs the rest of the pre-push hook first, with its arguments and stdin. Only if that agrees is the state pushed.
hook=$1
shift
updates=$(cat)
replay() { [ -z "$updates" ] || printf '%s\n' "$updates"; }
if replay | grep -q '^refs/grind-private/'; then
	cat >&2 <<-'END'
		git grind: nothing was pushed. This push would publish refs/grind-private/, which holds agents'
		unfinished work that has not been screened for credentials.
		To push your branches and tags: git push --all REMOTE && git push --tags REMOTE
		To back up everything to a file: git bundle create FILE --all
		To push it all the same, to a remote that only you can read, add --no-verify.
	END
	exit 1
fi
replay | GRIND_IN_PRE_PUSH=1 "$hook" "$@" || exit
# Git LFS installs its hook only where there is none. If ours has taken its place, ours does its work.
if [ -n "$(git config filter.lfs.clean)" ] && grep -q '^# Made by .git grind' "$hook" && ! grep -q lfs "$hook" &&
	storage=$(git config --default lfs lfs.storage) &&
	(cd "$(git rev-parse --git-common-dir)" && ls -d "$storage"/objects/??) >/dev/null 2>&1; then
	replay | git lfs pre-push "$@" || exit
fi
# Pre-commit runs a hook that it has displaced before its own checks, which may yet refuse.
[ -n "$PRE_COMMIT_RUNNING_LEGACY" ] || export GRIND_PUSH_ACCEPTED=1
/bin/sh "${0%/*}/pre-push.sh" "$@" </dev/null
exit 0
