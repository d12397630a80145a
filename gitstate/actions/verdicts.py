"""Verdicts on a specification or a change, and a person's word to fix what they found."""

from typing import Annotated

from gitstate.actions.envelope import Document, current
from gitstate.actions.guards import require, require_person
from gitstate.actions.lookup import find, record
from gitstate.actions.reports import followed_task
from gitstate.actions.requests import OnTask, doc
from gitstate.actions.workspace import Workspace
from gitstate.errors import UsageError
from gitstate.model import events as e
from gitstate.model.values import Finding, Review, Reviewer


class Approval(OnTask, kw_only=True):
    comment: Annotated[str, doc("A remark to keep with the approval.")] = ""


class Findings(OnTask, kw_only=True):
    findings: Annotated[list[str], doc("Something to fix, as location=detail.")]


class Rejection(OnTask, kw_only=True):
    reason: Annotated[str, doc("What has to change.")]


def verdict(
    workspace: Workspace, request: Approval | Findings | Rejection, subject: str, reviewer: Reviewer
) -> Document:
    approved = isinstance(request, Approval)
    require_person(
        workspace, "give a human verdict" if reviewer == "human" else "report a review from outside a run"
    )
    findings = tuple(map(_finding, request.findings)) if isinstance(request, Findings) else ()
    if isinstance(request, Findings) and not findings:
        raise UsageError("a rejection needs at least one finding")
    task = followed_task(workspace, request.id)
    require(workspace, task, f"{subject} review {reviewer} {'approved' if approved else 'rejected'}")
    summary = (
        request.comment
        if isinstance(request, Approval)
        else request.reason
        if isinstance(request, Rejection)
        else ""
    )
    change = task.change.id if task.change and subject == "implementation" else ""
    review = Review(reviewer, approved, workspace.repository.identity.name, summary, findings, change)
    event = e.Reviewed(review) if subject == "implementation" else e.SpecificationReviewed(review)
    return current(workspace, record(workspace, task, event))


def approve(workspace: Workspace, request: Approval) -> Document:
    """Open the human gate that a task waits at."""
    in_specification = find(workspace, request.id).task.state == "specification_review"
    return verdict(workspace, request, "specification" if in_specification else "implementation", "human")


def _finding(text: str) -> Finding:
    location, separator, detail = (part.strip() for part in text.partition("="))
    if not (location and separator and detail):
        raise UsageError(f"a finding is written location=detail, not {text!r}")
    file, _, line = location.rpartition(":")
    return (
        Finding(detail, file, int(line))
        if file and line.isascii() and line.isdigit() and len(line) < 10
        else Finding(detail, location)
    )
