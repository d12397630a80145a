"""The ladder: a task that would be blocked for failures gets a clean attempt by the next agent."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from gitstate.errors import GrindError
from gitstate.model.apply import apply
from gitstate.model.events import Climbed, Event, HandedOver, Implemented, Mended, Reopened, Replanned
from gitstate.model.fresh_starts import climb_discards_work, has_failed, why_blocked
from gitstate.model.task import Task
from gitstate.runner.context import Run


class Climb(NamedTuple):
    """A task's move to the next agent on the ladder.

    It is logged with the failure that caused it, so that nobody sees the task blocked.
    """

    event: Climbed
    discards_work: bool
    note: str


def climb_after(run: Run, task: Task, events: Sequence[Event]) -> Climb | None:
    """The move to the next rung, if these events would block the task and that rung could do better."""
    here, above = run.roster.rung(task.rung), run.roster.rung(task.rung + 1)
    if not (here and above) or here == above or run.config.is_merge or task.block:
        return None
    task = reduce(apply, events, task)
    if not has_failed(task) or _has_own_agent(run, task):
        return None
    discards_work = climb_discards_work(task)
    if discards_work and _may_hold_a_persons_work(run, task):
        return None
    reason = f"Another agent ({here.name}) failed at this task."
    if discards_work:
        reason += " Its edits are not in the worktree."
    event = Climbed(above.number, f"{reason}\n{why_blocked(task)}")
    return Climb(event, discards_work, f"{here.name} has failed; climbing to {above.name}")


def _may_hold_a_persons_work(run: Run, task: Task) -> bool:
    """Whether its work has been outside a run since it last began afresh. Only a person may drop that."""
    kinds = "handed_over", "mended", "implemented", "reopened", "replanned"
    for event in reversed(run.store.index.applied(task.key, *kinds)):
        if isinstance(event, Reopened | Replanned):
            return False
        if isinstance(event, HandedOver | Mended) or (isinstance(event, Implemented) and event.branch):
            return True
    return False


def _has_own_agent(run: Run, task: Task) -> bool:
    """Whether its entry names the agent, so that no higher rung would bring another."""
    source = task.definition.source
    if not (source and (source.backend or source.model)):
        return False
    rungs = range(task.rung, len(run.settings.ladder) + 1)
    try:
        return len({run.roster.choices("implement", source, rung=rung)[0] for rung in rungs}) == 1
    except GrindError:  # Its backend is not installed here.
        return True
