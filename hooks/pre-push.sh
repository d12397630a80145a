# A push to the remote that the queue is shared through carries the state along.
[ -z "$GRIND_PUSHING" ] || exit 0
. "${0%/*}/common.sh"
remote=$(git config grind.remote) && [ "$remote" = "$1" ] || exit 0
export GRIND_PUSHING=1
grind 5 hooks is-real-push && grind 30 sync --from-hook
