"""The events of one transaction, worked out from what its author saw and from the facts as they are now."""

from collections.abc import Sequence

from msgspec.structs import replace

from gitstate.model import events as e
from gitstate.model.apply import Refused, apply
from gitstate.model.decide import Facts, Land, Policy, decide
from gitstate.model.premises import stamped
from gitstate.model.task import Task
from gitstate.model.values import Change, Verification


def as_seen(seen: Task, events: Sequence[e.Event], claim: str = "") -> list[e.Event]:
    """The events with their premises. Each has seen those before it."""
    result: list[e.Event] = []
    for event in events:
        seen = apply(seen, result[-1]) if result else seen
        result.append(stamped(seen, event, claim))
    return result


def to_land(
    facts: Facts, policy: Policy, built_from: Change, built: Change, check: Verification | None
) -> list[e.Event] | None:
    """The evidence to log before the target moves to `built`, or None if the task may not land now.

    `built` is the change `built_from` on its new base, and `check` the run of the checks on the whole batch.
    """
    if facts.task.change != built_from or not isinstance(decide(facts, policy), Land):
        return None
    events: list[e.Event] = [e.Revised(built)] if built != built_from else []
    try:
        task = apply(facts.task, events[0]) if events else facts.task
        if check and task.state == "verify":
            batch = "" if check.content == built.content else check.content
            events.append(e.Verified(replace(check, content=built.content, batch=batch)))
            task = apply(task, events[-1])
    except Refused:
        return None
    may_land = isinstance(decide(replace(facts, task=task), policy), Land)
    return as_seen(facts.task, events, facts.claim) if may_land else None
