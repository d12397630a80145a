"""Checking a plan, and giving it to a task."""

import os
from collections.abc import Collection

import msgspec

from gitstate.actions.envelope import Document, current
from gitstate.actions.given_files import json_of
from gitstate.actions.guards import idle_task, require, require_person
from gitstate.actions.lookup import find
from gitstate.actions.specification_gates import specification_gates
from gitstate.actions.transact import record
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.model import events as e
from gitstate.model.fresh_starts import why_blocked
from gitstate.model.plan_findings import PlanFinding, findings
from gitstate.model.plan_order import in_dependency_order
from gitstate.model.plans import Plan, bullets, read_plan, refusal
from gitstate.model.task import Task
from gitstate.model.workflow import find_row
from gitstate.store.slices import read_slices
from gitstate.store.work import clear_work

PLANNING = "planning"
"""The stage at which open questions block a task."""


def plan_events(workspace: Workspace, task: Task, plan: Plan) -> list[e.Event]:
    """What to log for a plan. One that has an error is refused whole."""
    return _events(workspace, task, plan, plan_findings(workspace, plan, starting_tip(workspace, task)))


def submit_plan(workspace: Workspace, name: str, data: bytes) -> Document:
    """Gives a task the plan in a file."""
    plan = read_plan(json_of(data, "the plan"))
    task = idle_task(workspace, name)
    if task.state == "idea":
        require_person(workspace, "make an idea a task")
    answered: list[e.Event] = []
    if task.block and task.block.stage == PLANNING and not task.block.loop and not task.untrusted:
        require_person(workspace, "settle a plan's open questions")
        answered = [e.Unblocked("A new plan was handed in.")]
    elif task.slices.completed and task.is_open:
        raise GrindError(f"{task.id} has completed slices; change the rest with: git grind slice -h")
    elif task.block and not task.untrusted:
        _refuse_errors(plan_findings(workspace, plan, starting_tip(workspace, task)))
        task = send_to_planning(workspace, task)
    elif task.untrusted or not (task.state == "idea" or find_row(task, "specified")):
        require(workspace, task, "specified")
    found = plan_findings(workspace, plan, starting_tip(workspace, task))
    events = (*answered, *_events(workspace, task, plan, found))
    document = current(workspace, record(workspace, task, *events))
    return document | {"notices": [item.describe() for item in found if item.code != "open_question"]}


def send_to_planning(workspace: Workspace, task: Task) -> Task:
    """Has a blocked task planned afresh: from the target, with fresh caps and without the failed work."""
    require_person(workspace, "plan a blocked task afresh")
    if task.slices.completed:
        raise GrindError(f"{task.id} has completed slices; change the rest with: git grind slice -h")
    event = e.Replanned(f"The task was blocked, and a person asked for a plan: {why_blocked(task)}")
    return record(workspace, task, event, companions=lambda _: clear_work(workspace.store, task.key))


def validate_file(workspace: Workspace, data: bytes) -> Document:
    tip = workspace.repository.tip(workspace.default_target)
    plan = read_plan(json_of(data, "the plan"))
    return _report(plan, plan_findings(workspace, plan, tip))


def validate_task(workspace: Workspace, name: str) -> Document:
    """Checks the slices that are still to do, against the work that they will start from."""
    task = planned_task(workspace, name)
    records = read_slices(workspace.store, task)
    plan = Plan(task.plan, tuple(item.slice for item in records if item.status == "pending"))
    settled = {item.slice.id for item in records if item.status != "pending"}
    checkpoint = task.slices.checkpoint and workspace.repository.resolve(task.slices.checkpoint.commit)
    start = checkpoint or workspace.branch_tip(task) or starting_tip(workspace, task)
    found = plan_findings(workspace, plan, start, settled) if plan.slices else []
    return {"id": task.id} | _report(plan, found)


def planned_task(workspace: Workspace, name: str) -> Task:
    task = find(workspace, name).task
    if not task.plan:
        raise GrindError(f"{task.id} has no plan; make one with: git grind plan {task.id}")
    return task


def plan_findings(
    workspace: Workspace, plan: Plan, commit: str, settled: Collection[str] = ()
) -> list[PlanFinding]:
    # The log would keep such a command in a form that no longer runs as written.
    redacted = [
        PlanFinding(
            "error",
            part.id,
            "verification_credential",
            "a verification command holds a credential; have it read a variable instead",
        )
        for part in plan.slices
        if any(workspace.store.redact(command) != command for command in part.verification.commands)
    ]
    return redacted + findings(plan, _CommittedTree(workspace, commit), settled)


def _refuse_errors(found: list[PlanFinding]) -> None:
    if errors := [item.describe() for item in found if item.severity == "error"]:
        raise refusal(errors)


def _events(workspace: Workspace, task: Task, plan: Plan, found: list[PlanFinding]) -> list[e.Event]:
    _refuse_errors(found)
    if not plan.open_questions:
        slices = in_dependency_order(plan.slices).slices
        specified = e.Specified(
            plan.text,
            specification_gates(workspace.settings_for(task)),
            slices,
            starting_tip(workspace, task),
        )
        return [e.Promoted(), specified] if task.state == "idea" else [specified]
    # An escalation resumes where it was raised, so it has to be raised in `specify`.
    asked = e.Escalated(PLANNING, f"the plan has open questions:\n{bullets(plan.open_questions)}")
    if (task.block.resume if task.block else task.state) == "specify":
        return [asked]
    if not find_row(task, "promoted"):
        raise GrindError(f"{task.id} is past planning, and {asked.reason}")
    return [e.Promoted(), asked]


def starting_tip(workspace: Workspace, task: Task) -> str:
    repository = workspace.repository
    return repository.tip(workspace.target_of(task)) or repository.tip(workspace.start_branch)


def _report(plan: Plan, found: list[PlanFinding]) -> Document:
    return {
        "valid": all(item.severity != "error" for item in found),
        "slices": len(plan.slices),
        "findings": msgspec.to_builtins(found),
    }


class _CommittedTree:
    def __init__(self, workspace: Workspace, commit: str) -> None:
        self._repository = workspace.repository
        self._commit = commit
        self._kinds: dict[str, str] | None = None

    def kind(self, path: str) -> str:
        if self._kinds is None:
            arguments = ("ls-tree", "-r", "-t", "-z", "--full-tree", self._commit)
            listing = self._repository.git.text(*arguments) if self._commit else ""
            entries = (entry.partition("\t") for entry in listing.split("\0")[:-1])
            self._kinds = {name: "file" if " blob " in facts else "directory" for facts, _, name in entries}
        checkout = self._repository.checkout
        return self._kinds.get(path) or (
            "uncommitted" if checkout and os.path.lexists(checkout / path) else ""
        )

    def mentioned(self, words: Collection[str]) -> set[str]:
        patterns = [argument for word in words for argument in ("-e", word)]
        found = self._commit and self._repository.git.attempt("grep", "-hoIF", *patterns, self._commit, "--")
        matches = "\n".join(set((found or "").split("\n")))
        return {word for word in words if word in matches}
