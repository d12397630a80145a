"""Entries that nobody has started, with what the remote's branch has done to them since ours left it."""

from msgspec.structs import replace

from gitstate.model.entry_text import merge
from gitstate.sources.copies import Copy
from gitstate.sources.tasksmd.identity import Block, match, source_of

_CLASH = "it was edited both here and on the remote; join the two with: git pull --rebase"


def with_gains(ours: Copy, fork: Copy, theirs: Copy) -> tuple[dict[int, list[Block]], list[int]]:
    """What became of our blocks, and the numbers of the remote's new ones.

    Each of ours that the remote has changed maps to the merged text and the remote's, or to none if
    it is gone.
    """
    known = {str(number): block for number, block in enumerate(fork.blocks)}
    here, there = match(ours.blocks, known), match(theirs.blocks, known)
    remote_of = {key: theirs.blocks[number] for number, key in there.items()}
    changed: dict[int, list[Block]] = {}
    for number, key in here.items():
        if key not in remote_of:
            changed[number] = []
        elif _differ(known[key], remote_of[key]):
            changed[number] = [_merged(known[key], ours.blocks[number], remote_of[key]), remote_of[key]]
    # Both sides may have added the same entry, as when ours is not committed yet.
    added = {str(number): block for number, block in enumerate(theirs.blocks) if number not in there}
    own = [number for number in range(len(ours.blocks)) if number not in here]
    for place, key in match([ours.blocks[number] for number in own], added, renames=False).items():
        block, twin = ours.blocks[own[place]], added.pop(key)
        if _differ(block, twin):
            changed[own[place]] = [_merged(None, block, twin), twin]
    return changed, [int(key) for key in added]


def _differ(one: Block, other: Block) -> bool:
    return (source_of(one[1]).digest, one[1].priority) != (source_of(other[1]).digest, other[1].priority)


def _merged(base: Block | None, ours: Block, theirs: Block) -> Block:
    if base and not _differ(base, ours):
        return theirs
    merged, clashes = merge(base[1] if base else None, ours[1], theirs[1])
    return ours[0], replace(merged, source=replace(source_of(merged), hold=_CLASH)) if clashes else merged
