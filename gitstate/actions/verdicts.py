"""Verdicts on a specification or a change, a person's word to fix what they found, and their answers."""

import re
from typing import Annotated

from gitstate.actions.envelope import Document, current
from gitstate.actions.guards import idle_task, not_yet_in_effect, require, require_person
from gitstate.actions.lookup import find
from gitstate.actions.reports import followed_task
from gitstate.actions.requests import Count, OnTask, doc
from gitstate.actions.tasks import after_answer, is_left_to_a_run, unblock_task
from gitstate.actions.transact import record
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError, UsageError
from gitstate.model import events as e
from gitstate.model.guidance import command_line
from gitstate.model.task import FIXES, Task
from gitstate.model.values import Finding, Review, Reviewer
from gitstate.model.workflow import find_row
from gitstate.store.slices import read_slices


class Approval(OnTask, kw_only=True):
    """The request to record that an agent or a person approved a plan or a change."""

    comment: Annotated[str, doc("A remark to keep with the approval.")] = ""
    change: Annotated[str, doc("The change that was looked at; refused if the work has changed since.")] = ""


class Findings(OnTask, kw_only=True):
    """The request to record an agent's rejection, which lists what to fix."""

    findings: Annotated[list[str], doc("Something to fix, as location=detail.")]


class Rejection(OnTask, kw_only=True):
    """The request to record a person's rejection, which gives a reason."""

    reason: Annotated[str, doc("What has to change.")]
    findings: Annotated[list[str], doc("A comment on one place, as file:line=detail.")] = []
    change: Annotated[str, doc("The change that was looked at; refused if the work has changed since.")] = ""


def verdict(
    workspace: Workspace,
    request: Approval | Findings | Rejection,
    subject: str,
    reviewer: Reviewer,
    verb: str = "",
) -> Document:
    approved = isinstance(request, Approval)
    require_person(
        workspace, "give a human verdict" if reviewer == "human" else "report a review from outside a run"
    )
    findings = () if isinstance(request, Approval) else tuple(map(_finding, request.findings))
    if isinstance(request, Findings) and not findings:
        raise UsageError("a rejection needs at least one finding")
    # A person may still object to a change that needs no approval, or has theirs, until it lands.
    is_objection = subject == "implementation" and isinstance(request, Rejection)
    task = find(workspace, request.id).task
    if not (is_objection and task.state == "merge" and task.is_with_runner):
        task = followed_task(workspace, request.id)
    is_late_objection = is_objection and task.state == "merge"
    if task.untrusted or not is_late_objection:
        require(
            workspace,
            task,
            f"{subject} review {reviewer} {'approved' if approved else 'rejected'}",
            verb=verb,
        )
    summary = (
        request.comment
        if isinstance(request, Approval)
        else request.reason
        if isinstance(request, Rejection)
        else ""
    )
    change = task.change.id if task.change and subject == "implementation" else ""
    if not isinstance(request, Findings):
        _require_unchanged(task, change, request)
    review = Review(reviewer, approved, workspace.repository.identity.name, summary, findings, change)
    event = e.Reviewed(review) if subject == "implementation" else e.SpecificationReviewed(review)
    task = record(workspace, task, event)
    # Somebody in another clone may have approved it meanwhile.
    note = "" if approved else not_yet_in_effect(workspace, task)
    document = current(workspace, task, note)
    if verb == "approve" and task.state == "merge" and is_left_to_a_run(task):
        return document | {"commands": []}  # The message has the one that lands it.
    if verb == "reject" and is_left_to_a_run(task):
        sent_back = "Your reason is kept for the task's next session. To go on: git grind run"
        return document | {"message": f"{note}\n{sent_back}".lstrip(), "commands": []}
    return document


class Approve(Approval, kw_only=True):
    """The request of `approve`, which may be about one slice."""

    slice: Annotated[str, doc("The slice to approve. Default: the one that the task waits at.")] = ""
    by: Annotated[str, doc("Who approves the slice. Default: your git identity.")] = ""


def approve(workspace: Workspace, request: Approve) -> Document:
    """Open the human gate that a task waits at, or let the screen's false findings through."""
    task = find(workspace, request.id).task
    if task.screened and not request.slice:
        return _waive(workspace, task, request)
    if not (request.slice or (task.state == "implement" and task.slices.unapproved)):
        subject = "specification" if task.state == "specification_review" else "implementation"
        return verdict(workspace, request, subject, "human", "approve")
    require_person(workspace, "approve a slice")
    name = request.slice or next(id for id in task.slices.pending if id in task.slices.unapproved)
    if name not in task.slices.unapproved:
        if all(item.slice.id != name for item in read_slices(workspace.store, task)):
            raise GrindError(f"{task.id} has no slice {name}")
        return current(workspace, task, f"Slice {name} needs no more approval.")
    require(workspace, task, "approve")
    by = request.by or workspace.repository.identity.name
    return current(
        workspace, record(workspace, task, e.SliceApproved(name, by)), f"Slice {name} is approved."
    )


class Answer(OnTask, kw_only=True):
    """The request of `answer`: what a person tells a blocked task."""

    text: Annotated[str, doc("Your answer or advice, which every later session on the task is told.")]
    rounds: Annotated[Count, doc("More rounds, for a task that used up its own. Default: 1.")] = 0


def answer(workspace: Workspace, request: Answer) -> Document:
    """Answer a blocked task's question, or advise one that has failed, and let it go on."""
    require_person(workspace, "answer for a person")
    task = idle_task(workspace, request.id)
    if not task.block:
        hint = f"To send its work back: {command_line(task, 'reject')}"
        advice = f". {hint}" if find_row(task, "human_rejected") else ""
        raise GrindError(f"{task.id} is in {task.state}; only a blocked task waits for an answer{advice}")
    rounds = request.rounds or (1 if task.block.loop else 0)
    task = unblock_task(workspace, task, request.text, rounds)
    claim = task.outside_claim
    held = (
        f"{claim.holder} has claimed it. For a run to take it: {command_line(task, 'release')}"
        if claim
        else ""
    )
    return after_answer(workspace, task, held)


def reject(workspace: Workspace, request: Rejection) -> Document:
    """Send a finished change or a plan back with your reason, or turn a proposal down."""
    require_person(workspace, "reject a task's work")
    task = find(workspace, request.id).task
    if task.state == "completed":
        undo = command_line(task, "revert", "--redo")
        raise GrindError(f"{task.id} has landed. To take it back and have it done again: {undo}")
    if task.state == "idea":
        require(workspace, task, "abandoned")
        return current(workspace, record(workspace, task, e.Abandoned(request.reason)))
    subject = "specification" if task.state == "specification_review" else "implementation"
    return verdict(workspace, request, subject, "human", "reject")


def _waive(workspace: Workspace, task: Task, request: Approve) -> Document:
    require_person(workspace, "let the screen's findings through")
    require(workspace, task, "approve")
    _require_unchanged(task, task.change.id if task.change else "", request)
    ids, by = tuple(finding.id for finding in task.screened), request.by or workspace.repository.identity.name
    said = "\n".join(("Let through:", *(f"- {finding.message}" for finding in task.screened)))
    return current(workspace, record(workspace, task, e.FindingsWaived(ids, by)), said)


def _require_unchanged(task: Task, change: str, request: Approval | Rejection) -> None:
    if not change.startswith(request.change):
        raise GrindError(f"the work has changed since {request.change}; look again: git grind get {task.id}")


def order_rework(workspace: Workspace, task: Task, *, restart: bool) -> Task:
    """Orders a fix for what a gate found. `restart` grants a stopped review a fresh set of rounds."""
    if task.block and task.block.loop in ("agent_review", "human_review"):
        if not restart:
            raise GrindError(
                f"rework of {task.id} was stopped: {task.block.reason}. To start afresh, add --rework-restart"
            )
        require_person(workspace, "restart rework")
        rounds = max(workspace.settings.max_rework_attempts, 1)
        return record(workspace, task, e.Unblocked("rework was restarted", rounds))
    if task.state in FIXES and not task.awaits_rework_order():
        return task
    require(workspace, task, "rework")
    require_person(workspace, "order rework")
    return record(workspace, task, e.ReworkOrdered())


def _finding(text: str) -> Finding:
    if on_a_line := re.fullmatch(r"([^=]+|\S+?):([0-9]{1,9})=\s*(\S.*)", text, re.DOTALL):
        return Finding(on_a_line[3].rstrip(), on_a_line[1].strip(), int(on_a_line[2]))
    location, separator, detail = (part.strip() for part in text.partition("="))
    if not (location and separator and detail):
        raise UsageError(f"a finding is written location=detail, not {text!r}")
    file, _, line = location.rpartition(":")
    return (
        Finding(detail, file, int(line))
        if file and line.isascii() and line.isdigit() and len(line) < 10
        else Finding(detail, location)
    )
