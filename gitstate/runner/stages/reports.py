"""Taking in what a working session said about its work."""

import posixpath
import re

from msgspec.structs import replace

from gitstate.agents.answers import WorkAnswer
from gitstate.model.events import SessionReported
from gitstate.model.handover import LESSONS_KEPT, Handover, Lesson, Reply, Report
from gitstate.model.text import flat, safe, shortened
from gitstate.runner.job import Job
from gitstate.runner.stages import follow_ups
from gitstate.runner.stages.committing import usable_message
from gitstate.runner.worktrees.slot import Slot
from gitstate.sources.queue_files import is_queue_file

_LONGEST_SUMMARY = 1200
_LONGEST_REMARK = 600
_LONGEST_LESSON = 300
_MOST_CONCERNS = 10
_MOST_REPLIES = 50
_LINE_NUMBERS = re.compile(r":\d+(?:[-:]\d+)?$")


def take_report(slot: Slot, job: Job, role: str, answer: WorkAnswer) -> Report:
    """Makes a report of a session's answer.

    It is logged with the session's outcome. Follow-ups become tasks of their own at once.
    """

    def fitted(text: str, limit: int = _LONGEST_REMARK) -> str:
        # Redacted before it is cut, so that no credential is left in halves.
        return shortened(job.run.store.redact(safe(text)), limit)

    summary = answer.summary or answer.prose or (answer.commit.what if answer.commit else "")
    if not answer.summary:  # A warning tends to come last.
        summary = flat(job.run.store.redact(safe(summary)))
        summary = summary if len(summary) <= _LONGEST_SUMMARY else f"…{summary[1 - _LONGEST_SUMMARY :]}"
    replies = [Reply(fitted(x.text), fitted(x.finding, 100)) for x in answer.replies[:_MOST_REPLIES]]
    if role == "fix" and (general := answer.no_change or ("" if replies else summary)):
        replies.append(Reply(fitted(general, _LONGEST_SUMMARY)))
    lessons = [
        Lesson(fitted(lesson.text, _LONGEST_LESSON), file)
        for lesson in answer.lessons
        if (file := _cited_file(slot, lesson.file))
    ]
    report = Report(
        fitted(summary, _LONGEST_SUMMARY),
        tuple(map(fitted, answer.concerns[:_MOST_CONCERNS])),
        tuple(replies) if role == "fix" and not job.task.slices.failure else (),
        tuple(lessons[:LESSONS_KEPT]),
        usable_message(job, answer.commit),
    )
    follow_ups.log_answered(job, answer.follow_ups)
    if report != Report():
        replaces = role == "fix" and not job.task.next_slice
        logged = _with_what_stands(report, answer, job.task.handover) if replaces else report
        job.pending.append(SessionReported(role, logged))
    for concern in report.concerns:
        job.run.tell("note", f"concern: {concern}", slot.number, job.task.id)
    return report


def _with_what_stands(report: Report, answer: WorkAnswer, earlier: Handover) -> Report:
    """A fixer's report replaces the earlier ones, so it has to carry what the fixer did not restate."""
    if report.summary and earlier.summary and not answer.summary:
        before = shortened(earlier.summary, _LONGEST_SUMMARY)
        report = replace(report, summary=f"{before} On fixing: {report.summary}")
    is_readable = answer.summary or answer.concerns or answer.replies
    if not is_readable or answer.blocked or answer.no_change:
        report = replace(report, concerns=tuple(dict.fromkeys((*earlier.concerns, *report.concerns))))
    return report


def drop_lessons(job: Job) -> None:
    """Takes the lessons out of the report that waits to be logged, when no reviewer will see them."""
    job.pending = [
        replace(event, report=replace(event.report, lessons=()))
        if isinstance(event, SessionReported)
        else event
        for event in job.pending
    ]


def _cited_file(slot: Slot, name: str) -> str:
    """Its path from the top of the worktree, or nothing if there is no such file."""
    path = posixpath.normpath(_LINE_NUMBERS.sub("", name.strip("`")).removeprefix(f"{slot.path}/"))
    is_inside = path.isprintable() and len(path) < 250 and not path.startswith(("/", "../"))
    return path if is_inside and not is_queue_file(path) and posixpath.isfile(slot.path / path) else ""
