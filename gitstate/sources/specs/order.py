"""What each task of a spec waits for: the one before it, unless both are `[P]`, and those that it names."""

import heapq
import re
from collections.abc import Iterable, Sequence

from gitstate.sources.specs.items import OUTLINE_NUMBER, TASK_NUMBER, Item

# These are compiled on first use, since that takes a tenth as long as a whole command.
_NUMBER = rf"(?:{TASK_NUMBER}|{OUTLINE_NUMBER})"
_TO = r"\s*(?:[-\u2013\u2014~]|\.{2,3}|to|through)\s*"
_SPAN = rf"({_NUMBER})(?:{_TO}({_NUMBER}))?"
_REMARK = r"(?: \([^()]{0,80}\))"
_LIST = rf"{_NUMBER}(?:(?:{_TO}|{_REMARK}?\s*(?:,\s*and|[,&+/]|and)\s*){_NUMBER}){{0,200}}"
_WAITS = r"(?:depends?(?: on)?|dependent on|dependenc(?:y|ies)|deps|blocked by)"
_NAMED = rf"(?i)(?<![^\W_]){_WAITS}[*_:\s]+(?:tasks? )?({_LIST})"
# These words are too common before a plain number: "after 2 seconds", "requires 3.1".
_HINTED = rf"(?i)(?<![^\W_])(?:after|requires|needs)[*_:\s]+(?:tasks? |(?=T-?\d))({_LIST})"
_ASIDE = rf"[)*`]*{_REMARK}?[:*]*"
_DEPENDS_ON = rf"(?i)\b(?=T-?\d)({_LIST}){_ASIDE} (?:depends? on|requires?) (?=T-?\d)({_LIST})"
_BLOCKS = rf"(?i)\b(?=T-?\d)({_LIST}){_ASIDE} (?:blocks?|(?:must \w+ (?:\w+ )?)?before) (?=T-?\d)({_LIST})"
_LONGEST_NOTE = 1000


def blockers(items: Sequence[Item], tasks: Sequence[Item], prose: Iterable[str]) -> dict[Item, list[Item]]:
    """The tasks that each open one waits for. `tasks` are those of the items that are worked.

    A task that is done stays a blocker, so that ticking it edits no other. One that was done out of turn
    passes on the open blockers that it has itself.
    """
    named = _Named(items, tasks)
    explicit = {task: named.by(task) for task in tasks}
    for line in prose:
        for task, blocker in named.in_note(line[:_LONGEST_NOTE]):
            if blocker.line < task.line:  # Notes are loose, so they never turn the order around.
                explicit[task].append(blocker)
    found: dict[Item, list[Item]] = {}
    before: list[Item] = []
    wave: list[Item] = []
    for task in _blockers_first(tasks, explicit):
        if wave and not _run_together(wave[-1], task):
            is_done = all(other.mark == "x" for other in wave)
            before, wave = [*wave, *(x for x in before if is_done and x.mark != "x")], []
        wave.append(task)
        if task.mark != "x":
            found[task] = list(dict.fromkeys((*before, *explicit[task])))
    return found


def _run_together(one: Item, other: Item) -> bool:
    return (
        one.is_parallel and other.is_parallel and (one.section, one.parent) == (other.section, other.parent)
    )


def _blockers_first(tasks: Sequence[Item], explicit: dict[Item, list[Item]]) -> list[Item]:
    """File order, but a task that names a later one follows it. Those in a cycle come last."""
    waits = {task: set(explicit[task]) for task in tasks}
    dependants: dict[Item, list[Item]] = {task: [] for task in tasks}
    for task in tasks:
        for blocker in waits[task]:
            dependants[blocker].append(task)
    ready, ordered = [(task.line, task) for task in tasks if not waits[task]], []
    while ready:
        ordered.append(task := heapq.heappop(ready)[1])
        for dependant in dependants[task]:
            waits[dependant].remove(task)
            if not waits[dependant]:
                heapq.heappush(ready, (dependant.line, dependant))
    return [*ordered, *(task for task in tasks if waits[task])]


class _Named:
    """Finds the tasks that a text names by their numbers."""

    def __init__(self, items: Sequence[Item], tasks: Sequence[Item]) -> None:
        self._items = items
        self._tasks = set(tasks)
        self._places = {item.number.lower(): at for at, item in reversed(list(enumerate(items)))}

    def by(self, task: Item) -> list[Item]:
        texts = (task.text, *(parent.text for parent in task.ancestors if parent.is_group))
        named = [x for text in texts for numbers in re.findall(_NAMED, text) for x in self._listed(numbers)]
        # A test that "passes after T020" does not wait for it.
        named += [
            x for found in re.findall(_HINTED, task.text) for x in self._listed(found) if x.line < task.line
        ]
        return [other for other in named if other is not task and task not in other.ancestors]

    def in_note(self, line: str) -> list[tuple[Item, Item]]:
        """Each task with a blocker, from a line such as "T008 blocks T009"."""
        pairs = [*re.findall(_DEPENDS_ON, line), *(pair[::-1] for pair in re.findall(_BLOCKS, line))]
        return [(x, y) for later, first in pairs for x in self._listed(later) for y in self._listed(first)]

    def _listed(self, numbers: str) -> list[Item]:
        """A parent's number stands for its subtasks too."""
        found: list[Item] = []
        for first, last in re.findall(_SPAN, re.sub(_REMARK, "", numbers)):
            if first.startswith("T") and last.isdigit():  # As in T004-007.
                last = f"T{last}"
            if (start := self._places.get(first.lower())) is not None:
                found += self._items[start : max(start, self._places.get(last.lower(), start)) + 1]
        for item in found:  # It grows meanwhile.
            found += item.children
        return [item for item in found if item in self._tasks]
