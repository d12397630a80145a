"""A spec's task list, read as the entries of a queue file, and ticked."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable
from functools import lru_cache

from gitstate.model.names import slug
from gitstate.model.redaction import Redactor
from gitstate.sources.specs.items import Checklist, Item
from gitstate.sources.specs.order import blockers
from gitstate.sources.tasksmd.block import digest
from gitstate.sources.tasksmd.entries import NO_TASKS, Entry, Problem, QueueFile, Status
from gitstate.sources.tasksmd.parse import CONFLICT, condense, conflict_line, decode
from gitstate.sources.tasksmd.syntax import flush_left

_COMMON_FOLDERS = ("specs", "changes", ".specify")
_PATH = re.compile(r"(?<![\w./:-])(?:[\w.-]{1,100}/){1,20}[\w.-]{0,100}\w\.\w{1,10}")
_BOX = re.compile(rb"\[[^\]]*\]")
_LISTED_BOX = re.compile(rb"(?m)^([ \t]*[-*+][ \t]*)\[[ xX]\]")
_OPTIONAL = "this task is optional, so it is not run; to have it run, remove the * after its box"
_UNNUMBERED = "this checkbox has no number, as the tasks have, so it is not run"
_HEADINGS = "the tasks are headings, with no box to tick; write each as `- [ ] T001 Title`"
_redact = Redactor({})


def name_of(path: str) -> str:
    """What the ids of a spec's tasks start with, such as `001-auth` for specs/001-auth/tasks.md."""
    *folders, file = path.split("/")
    stem = posixpath.splitext(file)[0]
    parts = [x for x in folders if x not in _COMMON_FOLDERS] + ([] if stem.lower() == "tasks" else [stem])
    return re.sub(r"[^\w.]+", "-", "-".join(part.lstrip(".") for part in parts)).strip("-") or "tasks"


class SpecFile:
    """One version of a spec's task list. `queue` has an entry for each item that is a task."""

    def __init__(self, path: str, data: bytes) -> None:
        self._data = data
        self._name = name_of(path)
        text = decode(data)
        if isinstance(text, Problem):
            self._items: dict[str, Item] = {}
            self.queue = QueueFile((), (text,), False)
            return
        checklist, conflict = Checklist(text), conflict_line(text)
        items, problems = checklist.items, checklist.problems
        # OpenSpec counts every box. The others' templates have checklists that are about the list itself.
        if "openspec" not in path.split("/") and any(item.number for item in items):
            problems += [Problem(x.line, _UNNUMBERED, False) for x in items if not x.number and x.mark == " "]
            items = [item for item in items if item.number]
        elif "openspec" not in path.split("/") and checklist.task_headings:
            items, problems = [], [*problems, Problem(checklist.task_headings[0], _HEADINGS, True)]
        problems += [Problem(x.line, _OPTIONAL, False) for x in items if x.is_optional and x.mark != "x"]
        problems += [Problem(conflict, CONFLICT, True)] if conflict else []
        problems += [] if items or problems else [Problem(1, NO_TASKS, True)]
        self._ids = self._identify(items)
        self._items = {id: item for item, id in self._ids.items()}
        waits = blockers(items, [x for x in items if not (x.is_group or x.is_optional)], checklist.prose)
        entries = (self._entry(x, waits.get(x), CONFLICT if conflict else "") for x in items)
        self.queue = QueueFile(tuple(entries), condense(problems), not conflict)

    def ticked(self, ids: Collection[str | None]) -> bytes:
        """The file with these tasks ticked, the steps in them, and any parent that is then complete."""
        items = [item for id, item in self._items.items() if id in ids and item.mark != "x"]
        for item in items:  # It grows meanwhile.
            parent = item.parent
            if parent and parent.is_group and parent.mark != "x" and parent not in items:
                left = (x for x in _descendants(parent) if not (x.is_optional or x.is_group or x.mark == "x"))
                items += [parent] if all(x in items for x in left) else []
        lines = self._data.splitlines(keepends=True)
        for line in (line for item in items for line in (item.line, *item.steps)):
            lines[line - 1] = _BOX.sub(b"[x]", lines[line - 1], count=1)
        return b"".join(lines)

    def _identify(self, items: Iterable[Item]) -> dict[Item, str]:
        ids, uses = {}, Counter[str]()
        for item in items:
            number = item.number or f"{slug(_redact(item.title))}-{digest(item.title)[:4]}"
            uses[number] += 1
            ids[item] = f"{self._name}-{number}" + (f"-{uses[number]}" if uses[number] > 1 else "")
        return ids

    def _entry(self, item: Item, waits_for: list[Item] | None, hold: str) -> Entry:
        """`waits_for` is None for an item that is not to be worked."""
        id, block = self._ids[item], flush_left(item.text)
        status: Status = "open"
        if waits_for is None:
            status = "done" if item.mark == "x" else "other"
        elif item.mark != " " and not hold:
            hold = f"it is marked [{item.mark}], so someone may be on it; write [ ] to have it run, or [x]"
        # Kiro puts blank lines into a task as it works, and specs have many tasks with the same words.
        words = " ".join(block.partition("]")[2].split())
        return Entry(
            status=status,
            title=item.title,
            id=id,
            blocked_by=tuple(self._ids[other] for other in waits_for or ()),
            claimed_by=None,
            tags=(self._name,),
            files=tuple(dict.fromkeys(_PATH.findall(item.title))),
            fields={},
            standing=False,
            hold=hold,
            headings=(*item.headings, *(f"{x.number} {x.title}".strip() for x in reversed(item.ancestors))),
            block=block,
            digest=digest(f"{id}\n{words}"),
            title_digest=digest(f"{id}\n{item.title}"),
            body_digest="",
            line=item.line,
        )


@lru_cache(maxsize=16)
def read_spec(path: str, data: bytes) -> SpecFile:
    return SpecFile(path, data)


def differ_beyond_boxes(one: bytes | None, other: bytes | None) -> bool:
    return _LISTED_BOX.sub(rb"\1[ ]", one or b"") != _LISTED_BOX.sub(rb"\1[ ]", other or b"")


def _descendants(item: Item) -> list[Item]:
    found = list(item.children)
    for child in found:  # It grows meanwhile.
        found += child.children
    return found
