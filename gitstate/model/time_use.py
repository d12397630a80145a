"""Where a run's time went, and the setting that would have saved most of it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from gitstate.model.apply import Refused, apply
from gitstate.model.events import Event
from gitstate.model.schedule import needs_a_person
from gitstate.model.task import Task

Use = Literal["sessions", "checks", "setup", "limits"]

_SHORTEST_RUN = 60
_FULL = 0.75
"""The share of its time from which a pool of slots counts as the one that held the run up."""
_NOTABLE = 0.25


class RunTimes(Struct, frozen=True):
    """One run's figures. Each use's seconds are added up over the slots, so they can exceed the run's."""

    started: float
    seconds: float
    spent: dict[Use, float]
    session_slots: int
    check_slots: int
    """None are set aside when one slot does everything."""
    free_tasks: int = 0
    """Those that it worked and that have no blocker, so that more slots could have begun them sooner."""
    stack: int = 0
    beyond_stack: int = 0
    """Tasks that it left, and that a deeper stack would have let start."""
    has_fallback: bool = False


class Advice(Struct, frozen=True):
    """A flag to try, and the figure that speaks for it."""

    setting: str
    reason: str


def advise(times: RunTimes) -> Advice | None:
    """The one setting that the figures say would speed a run up, or None if they point to none."""
    jobs, pool = times.session_slots, times.check_slots
    if times.beyond_stack:
        reason = f"{times.beyond_stack} task(s) could have started on work that has not landed"
        return Advice(f"--stack {times.stack + 1}", reason)
    if times.seconds < _SHORTEST_RUN or not jobs:
        return None
    sessions = times.spent.get("sessions", 0) / (times.seconds * jobs)
    limits = times.spent.get("limits", 0) / (times.seconds * jobs)
    checks = times.spent.get("checks", 0) / (times.seconds * (pool or jobs))
    if limits >= _NOTABLE:  # More slots would only reach the limit sooner.
        reason = f"agents waited for their provider {limits:.0%} of the time"
        return None if times.has_fallback else Advice("--fallback BACKEND", reason)
    if times.free_tasks <= max(jobs, pool):
        return None
    if pool and checks >= _FULL > sessions:
        reason = f"the check slots were busy {checks:.0%} of the time, and the agents {sessions:.0%}"
        return Advice(f"--checks {min(2 * pool, times.free_tasks)}", reason)
    if not pool and checks >= _NOTABLE:
        return Advice("--checks 1", f"the agent waited for checks {checks:.0%} of the time")
    if sessions >= _FULL > checks:
        reason = f"the agents were busy {sessions:.0%} of the time while tasks waited"
        return Advice(f"--jobs {min(2 * jobs, times.free_tasks)}", reason)
    return None


def may_have_waited(task: Task) -> bool:
    """Whether its history is worth replaying for `seconds_with_people`."""
    is_reviewed = "human" in task.reviews or "human" in task.specification_reviews
    is_answered = task.answers or task.grants or task.waivers or task.pull_request or task.slices.plans
    return bool(is_reviewed or is_answered or task.state == "abandoned" or needs_a_person(task))


def seconds_with_people(histories: Iterable[Sequence[Event]], start: float, end: float) -> float:
    """How long tasks waited for a person between two moments, added up over the tasks."""
    total = 0.0
    for events in histories:
        task = None
        for event, until in zip(events, [*(x.at for x in events[1:]), end], strict=False):
            with suppress(Refused):
                task = apply(task, event)
            if task and needs_a_person(task):
                total += max(min(until, end) - max(event.at, start), 0)
    return total
