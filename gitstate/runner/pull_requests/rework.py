"""Turning what people ask for on a pull request into a human rejection, and telling them what was done."""

from collections.abc import Sequence

from gitstate.actions.guards import require_person
from gitstate.errors import GrindError, Interrupted
from gitstate.forges.forge import Forge, Remark, Request
from gitstate.model import events as e
from gitstate.model.plan_paths import is_safe
from gitstate.model.task import Task
from gitstate.model.text import shortened
from gitstate.model.values import Review
from gitstate.runner.context import Run
from gitstate.runner.inspection import borrowed_slot
from gitstate.runner.job import Job
from gitstate.runner.pull_requests import description
from gitstate.runner.pull_requests.feedback import Feedback, author, select
from gitstate.runner.pull_requests.forge import forge_of, recorded_request
from gitstate.runner.pull_requests.history import history_of
from gitstate.runner.pull_requests.triage import triage
from gitstate.runner.stages.reviewing import record_review
from gitstate.runner.worktrees.slot import Slot


def rework_unasked(slot: Slot, job: Job, url: str, news: Sequence[Feedback]) -> bool:
    """Logs that all of it has been dealt with. Returns whether any of it asks for a change."""
    changes, unclear = [x for x in news if x.is_order], [x for x in news if not x.is_order]
    try:
        for item, sorting in zip(unclear, triage(slot, job, unclear) if unclear else (), strict=True):
            if sorting.kind in ("change", "unmappable"):
                changes.append(item)
            else:
                text = f"the thread on {item.place} is left to you: {shortened(sorting.rationale, 500)}"
                job.run.tell("note", text, slot.number, job.task.id)
    except GrindError as cause:  # The fixer may still answer that a thread needs no change.
        job.run.tell("note", f"every new thread goes to the fixer: {cause}", slot.number, job.task.id)
        changes = list(news)
    if changes:
        _reject(job, url, changes, news)
    else:
        job.record(e.RequestFollowed(_ids(news)))
    return bool(changes)


def reply(job: Job, forge: Forge, request: Request, head: str) -> None:
    """Says what was done about each rework since the last push. It resolves no thread."""
    asked = history_of(job).unanswered
    rounds = [item for item in job.task.handover.rounds if item.reviewer == "human"][-len(asked) :]
    if asked:
        text = description.reply(job, rounds, head)
        forge.project.comment_once(request.number, f"{job.task.key} reply {asked[-1]}", text)


def rework_from_threads(run: Run, task: Task, authors: str, *, dry_run: bool) -> tuple[Task, str]:
    """`rework --from-pr`. Returns the task afterwards, and how its threads were sorted."""
    require_person(run.workspace, "order rework")
    url, feedback, left_out = _read_threads(run, task, authors)
    others = (
        [f"{left_out} comment(s) were left out; to read everyone's, add --from-authors all"]
        if left_out
        else []
    )
    if not feedback:
        whose = {"owner": " of yours", "writers": " of people with write access", "all": ""}[authors]
        return task, "\n".join((f"{url} has no unresolved threads{whose}.", *others))
    with borrowed_slot(run, task) as (slot, job):
        by_kind: dict[str, list[Feedback]] = {"change": [], "unmappable": []}
        lines = []
        for item, sorting in zip(feedback, triage(slot, job, feedback), strict=True):
            is_placed = item.thread and is_safe(item.thread.path)
            kind = "unmappable" if sorting.kind == "change" and not is_placed else sorting.kind
            by_kind.setdefault(kind, []).append(item)
            lines.append(f"{kind}: {item.place}: {shortened(sorting.rationale, 500)}")
        report = run.store.redact("\n".join((*lines, *others)))
        if by_kind["unmappable"] and not dry_run:
            raise GrindError(
                f"{report}\nNothing was changed. Resolve each unmappable thread, or make it specific."
            )
        if by_kind["change"] and not dry_run:
            _reject(job, url, by_kind["change"], feedback)
    return job.task, report


def _reject(job: Job, url: str, changes: Sequence[Feedback], read: Sequence[Feedback]) -> None:
    """The rejection and the ids of what was `read` are one commit, so that no kill can part them."""
    names = ", ".join(dict.fromkeys(author(remark) for item in changes for remark in item.remarks))
    findings = tuple(item.as_finding() for item in changes if item.text)
    followed = e.RequestFollowed(_ids((*changes, *read)), max_rounds=job.run.settings.max_rework_attempts)
    job.pending.append(followed)
    try:
        record_review(job, Review("human", False, names, f"Asked for in {url}", findings, job.change.id))
    finally:
        job.pending = [event for event in job.pending if event is not followed]


def _ids(feedback: Sequence[Feedback]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(remark.id for item in feedback for remark in item.remarks))


def _read_threads(run: Run, task: Task, authors: str) -> tuple[str, list[Feedback], int]:
    recorded = task.pull_request
    if not recorded or task.untrusted:
        raise GrindError(f"{task.id} has no pull request; open one with: git grind run --land pull-request")
    if not task.awaits_pull_request():
        raise GrindError(f"{task.id} is in {task.state}, and does not wait for {recorded.url} as that stands")
    if not run.remote:
        raise GrindError("--from-pr goes with --land pull-request")
    if not run.repository.resolve(recorded.head):
        raise GrindError(f"the work on {task.id} is not in this clone; fetch it with: git grind sync")

    def is_heard(remark: Remark) -> bool:
        if authors == "owner":  # Whoever may write to the repository can edit anybody's comment.
            return author(remark) == forge.project.login and not remark.is_edited_by_another
        return authors == "all" or forge.project.is_heard(remark.author, remark.body)

    try:
        forge = forge_of(run)
        request = recorded_request(forge, recorded)
        if request.state != "open":
            raise GrindError(f"{recorded.url} is {request.state}")
        return recorded.url, *select(forge.threads(request), is_heard)
    except Interrupted:
        assert run.control.ending
        error = GrindError(run.control.ending.text)
        error.exit_code = run.control.ending.exit_code
        raise error from None
