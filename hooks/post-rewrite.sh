# A rebase that changes a task's work voids its evidence. An amend has been through post-commit already.
[ "$1" = rebase ] || exit 0
. "${0%/*}/common.sh"
follow ORIG_HEAD
