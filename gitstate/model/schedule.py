"""Which task is next, and why the others must wait."""

from collections.abc import Iterable
from typing import NamedTuple

from gitstate.model.decide import Facts, decide
from gitstate.model.guidance import command_for
from gitstate.model.task import Task
from gitstate.model.values import State
from gitstate.model.wait_reasons import why_not
from gitstate.model.workflow import next_action

_PRIORITIES = ("P0", "P1", "P2", "P3", None)
_MOST_UNBLOCKED = 10**9
_MOST_NAMED = 10


def rank(task: Task, unblocks: int) -> int:
    """A task's place in the order of work.

    Lowest first: resumable work, then priority, then the tasks it unblocks. File order breaks ties.
    """
    tier = _PRIORITIES.index(task.definition.priority)
    if not (task.sessions or task.change):
        tier += len(_PRIORITIES)
    return tier * _MOST_UNBLOCKED - unblocks


def blocks_dependants(task: Task) -> bool:
    """Whether tasks that depend on this one must wait.

    Abandoned work never reached the target, so what depends on it still waits.
    """
    return task.state != "completed" and not task.deleted


def needs_a_person(task: Task) -> bool:
    waits = next_action(task) == "wait" or bool(task.deferred) or task.is_handed_back()
    waits = waits or bool(task.withdrawn_from or task.clashes)
    return task.is_open and task.state != "idea" and waits


def wait_reason(task: Task, blockers: dict[str, State], clone: str = "") -> str:
    """Why nobody should take this task now, as far as the log and the queue tell, or nothing."""
    return why_not(task, decide(Facts(task, blockers, clone=clone)))


class DeadEnd(NamedTuple):
    """A task whose wait for its blockers can never end, with the reason and any command that frees it."""

    id: str
    reason: str
    command: str = ""

    def __str__(self) -> str:
        return f"{self.id} {self.reason}" + (f": {self.command}" if self.command else "")


def dead_ends(waits: Iterable[tuple[str, str, State]]) -> list[DeadEnd]:
    """The waits that no work can end, each with its way out. A wait is a task, a blocker and its state."""
    from graphlib import CycleError, TopologicalSorter

    order, given_up = TopologicalSorter[str](), dict[str, str]()
    # Where an id was used again, its latest state counts.
    for (id, blocker), state in {(id, blocker): state for id, blocker, state in waits}.items():
        order.add(id, blocker)
        if state == "abandoned":
            given_up.setdefault(blocker, id)
    found = [
        DeadEnd(
            id,
            f"waits for {blocker}, which was abandoned. Remove that blocker, or reopen it",
            command_for(blocker, "reopen"),
        )
        for blocker, id in given_up.items()
    ]
    try:
        order.prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        path = " -> ".join(cycle[:_MOST_NAMED] + (["..."] if len(cycle) > _MOST_NAMED else []))
        found.append(DeadEnd(cycle[0], f"waits for itself in a cycle, {path}. Remove one of these blockers"))
    return found
