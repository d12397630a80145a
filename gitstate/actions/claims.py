"""Keeping runners off a task while somebody else works on it."""

import os

from gitstate.actions.envelope import Document, current
from gitstate.actions.guards import idle_task, require_person
from gitstate.actions.lookup import find
from gitstate.actions.requests import OnTask
from gitstate.actions.transact import record
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.model.events import Claimed, Released
from gitstate.model.task import Task
from gitstate.model.values import Claim


def claim(workspace: Workspace, request: OnTask) -> Document:
    """Take a task, so that runners and other agents leave it to you."""
    with workspace.store.locked():
        task = idle_task(workspace, request.id)
        if decision := persons_part_of_claim(workspace, request):
            require_person(workspace, decision)
        if task.outside_claim and not task.untrusted:
            raise GrindError(
                f"{task.id} is already claimed by {task.outside_claim.holder}; to free it: "
                f"git grind release {task.id}"
            )
        return current(workspace, take(workspace, task))


def persons_part_of_claim(workspace: Workspace, request: OnTask) -> str:
    return "claim a task that an unknown key started" if find(workspace, request.id).task.untrusted else ""


def take(workspace: Workspace, task: Task) -> Task:
    return record(workspace, task, own_claim(workspace, task))


def own_claim(workspace: Workspace, task: Task) -> Claimed:
    target = workspace.target_of(task)
    return Claimed(
        Claim(workspace.repository.identity.name, token=os.urandom(4).hex()),
        target,
        workspace.repository.tip(target),
    )


def release(workspace: Workspace, request: OnTask) -> Document:
    """Give a claimed task back to the runners, with the work done so far."""
    task = idle_task(workspace, request.id)
    if not task.claim:
        return current(workspace, task, "It was not claimed.")
    if task.outside_claim:
        require_person(workspace, "give a claimed task back to the runners")
    if not workspace.branch_tip(task):
        return current(workspace, record(workspace, task, Released()))
    from gitstate.actions.outside import hand_over

    return current(workspace, hand_over(workspace, task, Released()))


def persons_part_of_release(workspace: Workspace, request: OnTask) -> str:
    task = find(workspace, request.id).task
    held = task.outside_claim
    if held and (held.holder != workspace.repository.identity.name or task.is_handed_back()):
        return f"release the claim of {held.holder}"
    return ""
