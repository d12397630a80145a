"""A task's state from its events, in whatever order and from whichever clones they came."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from gitstate.model.apply import Refused, apply
from gitstate.model.events import Claimed, Created, Event
from gitstate.model.task import Task

Status = Literal["applied", "superseded", "pending"]


class Position(Struct, frozen=True, order=True):
    """An event's place in the order of the fold, which is the same in every clone."""

    clock: int
    commit: str
    index: int


class Logged(Struct, frozen=True):
    """An event as the log has it, with its place in the order of the fold."""

    position: Position
    event: Event | None
    """None when it was written by a newer version."""
    unknown_key: str = ""
    """The signer's fingerprint, unless it is trusted."""


def fold(events: Iterable[Logged]) -> tuple[Task | None, dict[Position, Status]]:
    ordered = sorted(events, key=lambda logged: logged.position)
    # A stranger cannot take over a task by starting it first.
    ours = any(isinstance(logged.event, Created) and not logged.unknown_key for logged in ordered)
    task: Task | None = None
    statuses: dict[Position, Status] = {}
    for logged in ordered:
        if ours and logged.unknown_key:
            statuses[logged.position] = "pending"
        else:
            task, statuses[logged.position] = advance(task, logged)
    return task, statuses


def advance(task: Task | None, logged: Logged) -> tuple[Task | None, Status]:
    event = logged.event
    if task and logged.unknown_key not in ("", task.untrusted):
        return task, "pending"
    if event is None:
        reason = "a newer git grind has written to it; upgrade to go on"
        return task and replace(task, frozen=reason), "pending"
    try:
        after = apply(task, event)
    except Refused:
        if task and task.is_open and not task.frozen and event.trigger == "human_rejected":
            task = _with_rejection_kept(task)
        return task, "pending" if task and task.frozen else "superseded"
    if task is None:
        return replace(after, untrusted=logged.unknown_key), "applied"
    if isinstance(event, Claimed) and not event.claim.by_runner and not logged.unknown_key:
        return replace(after, untrusted=""), "applied"
    return after, "applied"


def _with_rejection_kept(task: Task) -> Task:
    """The change that a person rejected is gone, but its successor still needs a person's approval."""
    task = replace(task, failures={"human_review": 0} | task.failures)
    return (
        replace(task, state="human_review") if task.state == "merge" and task.needs_human_review() else task
    )
