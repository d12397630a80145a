# A merge or pull that brings a task to its target completes it. A squash has yet to be committed.
[ "$1" != 1 ] || exit 0
. "${0%/*}/common.sh"
follow ORIG_HEAD
