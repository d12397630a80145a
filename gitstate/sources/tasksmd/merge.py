"""Merging versions of a queue file by block, never by text. None stands for a file that is absent."""

from collections import Counter
from collections.abc import Callable, Sequence

from gitstate.errors import GrindError
from gitstate.model.lines import lost_lines_only
from gitstate.model.task import Task
from gitstate.sources.formats import read_queue
from gitstate.sources.specs.spec_file import differ_beyond_boxes, read_spec
from gitstate.sources.tasksmd.edit import finish, insert
from gitstate.sources.tasksmd.entries import Entry
from gitstate.sources.tasksmd.identity import as_block, match, read_blocks
from gitstate.sources.tasksmd.parse import parse
from gitstate.sources.tasksmd.removal import remove_before_sibling
from gitstate.store.board import is_spec


def added_entries(
    path: str, base: bytes | None, side: bytes | None, task: Task, *, renames: bool
) -> list[Entry]:
    """The tasks that `side` has and `base` has not, the given task aside."""
    if not side or side == base:
        return []
    if base and lost_lines_only(base, side):
        return []  # Lines were only taken out, as for the task's own entry, so neither need be parsed.
    before = read_queue(path, base)
    digests = {entry.digest for entry in before.entries}
    if all(entry.digest in digests or entry.status != "open" for entry in read_queue(path, side).entries):
        return []
    known = {str(number): block for number, (_, block) in enumerate(read_blocks(path, before))}
    if task.definition.source and task.definition.source.digest not in digests:
        known[task.key] = as_block(task)
    found = read_blocks(path, read_queue(path, side))
    matched = match([block for _, block in found], known, renames=renames)
    return [
        entry
        for number, (entry, _) in enumerate(found)
        if number not in matched and entry.digest not in digests
    ]


def carry_additions(
    path: str, base: bytes | None, side: bytes | None, onto: bytes | None, task: Task
) -> bytes | None:
    """`onto`, plus the tasks that an agent added. Whatever else it did to the file is dropped.

    A spec's list gains nothing, since its order has a meaning.
    """
    if base is None and onto is None:
        return side
    if is_spec(path) or base == side:
        return onto
    return _with(onto, added_entries(path, base, side, task, renames=False))


def without_task(
    path: str, data: bytes | None, task: Task, others: Callable[[], Sequence[Task]] = list
) -> bytes | None:
    """The file with the task's entry removed or ticked.

    `others` are the open tasks whose blocks could be mistaken for an edit of this one's.
    """
    entry = _own_entry(path, data, task, others) if data else None
    if not (data and entry):
        return data
    if is_spec(path):
        return read_spec(path, data).ticked([entry.id])
    return remove_before_sibling(data, entry) or finish(data, entry)


def follow(base: bytes | None, theirs: bytes | None, mine: bytes | None, path: str = "") -> bytes | None:
    """A user's edited copy, after the blocks that came and went between `base` and `theirs`."""
    if mine == base:
        return theirs
    if mine is None or not read_queue(path, mine).editable or not read_queue(path, theirs).editable:
        return mine
    before, after = _open_digests(path, base), _open_digests(path, theirs)
    if is_spec(path):
        spec, done = read_spec(path, mine), before - after
        return spec.ticked({entry.id for entry in spec.queue.entries if entry.digest in done})
    for digest in (before - after).elements():
        if entry := next((e for e in parse(mine).entries if e.digest == digest and e.status == "open"), None):
            mine = finish(mine, entry)
    return _with(
        mine, [e for e in parse(theirs or b"").entries if e.status == "open" and e.digest not in before]
    )


def edited_by_both(path: str, base: bytes | None, theirs: bytes | None, mine: bytes | None) -> str:
    """The title of an entry that each side has given another text, if any. `follow` would keep both."""
    if is_spec(path):  # Only ticks are carried over.
        return "the text" if differ_beyond_boxes(base, theirs) and mine != theirs else ""
    known = {str(n): block for n, (_, block) in enumerate(read_blocks(path, parse(base or b"")))}
    digests = _open_digests(path, base)

    def edits(side: bytes | None) -> dict[str, str]:
        if _open_digests(path, side) <= digests:
            return {}
        found = read_blocks(path, parse(side or b""))
        matched = match([block for _, block in found], known)
        return {key: found[n][0].digest for n, key in matched.items() if found[n][0].digest not in digests}

    there = edits(theirs)
    here = edits(mine) if there else {}
    return next((known[key][1].title for key in here if there.get(key, here[key]) != here[key]), "")


def copies(data: bytes | None, task: Task) -> int:
    """How many entries have a text that the task has or has had."""
    if not (source := task.definition.source):
        return 0
    digests = _open_digests(source.path, data)
    return sum(digests[digest] for digest in {source.digest, *task.texts})


def _open_digests(path: str, data: bytes | None) -> Counter[str]:
    return Counter(entry.digest for entry in read_queue(path, data).entries if entry.status == "open")


def _with(data: bytes | None, entries: Sequence[Entry]) -> bytes | None:
    if not entries:
        return data
    file = parse(data or b"")
    present = {entry.digest for entry in file.entries}
    new = [entry for entry in entries if entry.digest not in present]
    try:
        return insert(data or b"", new) if new else data
    except GrindError:  # It cannot be edited, or has no place where they would read as tasks.
        return data


def _own_entry(path: str, data: bytes, task: Task, others: Callable[[], Sequence[Task]]) -> Entry | None:
    file, source = read_queue(path, data), task.definition.source
    if source is None or source.path != path or not file.editable:
        return None
    if same := [entry for entry in file.entries if entry.digest == source.digest and entry.status == "open"]:
        return next((entry for entry in same if entry.headings == source.headings), same[0])
    found, tasks = read_blocks(path, file), {known.key: known for known in (*others(), task)}
    matched = match(
        [block for _, block in found],
        {key: as_block(known) for key, known in tasks.items()},
        texts={key: known.texts for key, known in tasks.items()},
    )
    return next((found[number][0] for number, key in matched.items() if key == task.key), None)
