# A commit on a task's branch is recorded, and one that brings a task to its target completes it.
. "${0%/*}/common.sh"
follow HEAD^
