"""An event's premise: what its author saw of the task. The fold supersedes an event whose premise is gone."""

from msgspec.structs import replace

from gitstate.model import events as e
from gitstate.model.entry_text import digest_of, request_of
from gitstate.model.task import Task

_NO_CLAIM = "none"
_FACTS = (e.SessionEnded, e.SetAside, e.Merged, e.LandingRetracted, e.Released, e.Edited, e.Withdrawn)
"""They stay true, whoever has the task by the time that they are read."""


def premise(task: Task, event: e.Event) -> str:
    """Names the part of the task that the event answers to. Empty where any state will do."""
    match event:
        case e.Released():
            return _claim_of(task)
        case e.Claimed():  # Between runners the lease decides. A person's claim comes before a runner's.
            return _claim_of(task) if task.outside_claim else _NO_CLAIM
        case e.SpecificationReviewed() | e.SliceApproved():
            return digest_of(task.plan, task.plan_id)
        case e.Specified() | e.Implemented() | e.Revised() if event.under:
            return digest_of(*request_of(task.definition))
        case e.Edited() if event.settles:  # It must not overrule a text that its author never saw.
            return digest_of(*request_of(task.definition), *(clash.other for clash in task.clashes))
        case e.Held() if not event.on:
            return str(task.stops)
        case e.Unblocked() | e.Climbed() | e.Replanned():
            return digest_of(task.block.reason, repr(task.failures)) if task.block else ""
        case e.Merged() | e.Reopened() | e.Unlanded():
            return str(task.reopenings)
    return ""


def holds(task: Task, event: e.Event) -> bool:
    """Whether the task is still as the event's author saw it. Events of format 1 always hold."""
    if event.saw and event.saw != premise(task, event):
        return False
    return not event.under or (event.under in task.claims and not task.outside_claim)


def stamped(seen: Task, event: e.Event, claim: str = "") -> e.Event:
    """The event, naming the task as its author saw it, and the claim that a runner acts under."""
    event = replace(event, task=seen.key, under="" if isinstance(event, (*_FACTS, e.Claimed)) else claim)
    return replace(event, saw=premise(seen, event))


def _claim_of(task: Task) -> str:
    return (task.claim.token or digest_of(task.claim.holder)) if task.claim else _NO_CLAIM
