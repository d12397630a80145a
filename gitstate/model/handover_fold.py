"""How each event changes what a task passes on: its sessions' reports, and what people have said."""

from msgspec.structs import replace

from gitstate.model import events as e
from gitstate.model.handover import Handover
from gitstate.model.task import Task
from gitstate.model.text import clip
from gitstate.model.values import Review

_ANSWERS_KEPT = 50
_LONGEST_CAUSE = 1000


def pass_on(before: Task, event: e.Event, after: Task) -> Task:
    """The task with its handover and its people's answers updated for the event.

    `after` is the task with the event's other effects.
    """
    handover, said = _handover(before, event, after), _said_by_a_person(before, event)
    answers = (*before.answers, said)[-_ANSWERS_KEPT:] if said else before.answers
    if handover is after.handover and answers is after.answers:
        return after
    return replace(after, handover=handover, answers=answers)


def said_in_review(review: Review, subject: str) -> str:
    words = "\n".join(filter(None, (review.summary, *(f"- {x.describe()}" for x in review.findings))))
    return words and f"A person {'approved' if review.approved else 'rejected'} the {subject}: {words}"


def _handover(before: Task, event: e.Event, after: Task) -> Handover:
    handover = after.handover
    match event:
        case e.SessionReported():
            return handover.with_report(event.report, event.role, before.next_slice)
        case e.LessonForgotten():
            return handover.without_lesson(event.lesson)
        case e.Reviewed(review=review) if not review.approved:
            return handover.with_rejection(review)
        case e.Verified(verification=result) | e.WorkRefused(verification=result) if not result.passed:
            return handover.with_failed_check(result.command or "a reported check")
        case e.SliceCompleted() | e.Specified():
            return replace(handover, message="")
        case e.Merged():
            return replace(handover, rounds=(), message="")
    # What was said of work that has been given up would mislead.
    return Handover() if _gives_up_work(before, event, after) else handover


def _gives_up_work(before: Task, event: e.Event, after: Task) -> bool:
    """Unfinished work is no change yet, but a fresh start drops it too. Completed slices stay."""
    if after.change:
        return False
    is_fresh_start = isinstance(event, e.Climbed | e.Replanned) and not after.slices.completed
    return bool(before.change) or is_fresh_start


def _said_by_a_person(task: Task, event: e.Event) -> str:
    match event:
        case e.Unblocked():
            cause = clip(task.block.reason, _LONGEST_CAUSE) if task.block else ""
            return f"It was blocked: {cause}\nA person answered: {event.reason}"
        case e.Reviewed(review=review) if review.reviewer == "human":
            return said_in_review(review, "change")
        case e.SpecificationReviewed(review=review) if review.reviewer == "human":
            return said_in_review(review, "plan")
        case e.Reopened():
            lines = (
                f"It had landed as {task.landing.commit[:12]}." if task.landing else "",
                task.abandoned and f"It had been abandoned: {task.abandoned}",
                f"A person reopened it: {event.reason}" if event.reason else "A person reopened it.",
            )
            return "\n".join(filter(None, lines)) if event.reason or task.abandoned else ""
    return ""
