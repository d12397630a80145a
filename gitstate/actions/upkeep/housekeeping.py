"""Listing what work has left behind, and removing what is proven landed or saved."""

from collections.abc import Iterable

from gitstate.actions.envelope import Document, current
from gitstate.actions.guards import idle_task, require_person
from gitstate.actions.lookup import find
from gitstate.actions.outside import hand_over
from gitstate.actions.upkeep.leftover_branches import branches
from gitstate.actions.upkeep.leftover_records import finished_entries, old_files, saved_works
from gitstate.actions.upkeep.leftover_slots import slots
from gitstate.actions.upkeep.leftovers import Leftover
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.model.events import Released
from gitstate.model.task import Task


def list_workspaces(workspace: Workspace) -> Document:
    return {"workspaces": [_row(item) for item in (*slots(workspace), *_of_tasks(workspace))]}


def workspace_status(workspace: Workspace, name: str) -> Document:
    task = find(workspace, name).task
    return current(workspace, task) | {"workspaces": [_row(item) for item in _of_task(workspace, task)]}


def clean_workspace(workspace: Workspace, name: str, *, dry_run: bool, force: bool, active: bool) -> Document:
    """Removes what one task has left behind.

    With `active`, an open task is first given back to the runners, which saves its work.
    """
    task = idle_task(workspace, name)
    _check_force(workspace, (force or active) and not dry_run)
    if active and task.is_open and workspace.branch_tip(task) and not dry_run:
        hand_over(workspace, task, Released())
    return _sweep(_of_task(workspace, task, task.key if active else ""), dry_run, force)


def cleanup(workspace: Workspace, *, dry_run: bool, force: bool, days: int) -> Document:
    _check_force(workspace, force and not dry_run)
    found = (
        *slots(workspace),
        *_of_tasks(workspace),
        *old_files(workspace, days),
        *finished_entries(workspace),
    )
    return _sweep(found, dry_run, force)


def _check_force(workspace: Workspace, force: bool) -> None:
    if force:
        require_person(workspace, "delete work that has not landed")


def _of_tasks(workspace: Workspace, given_up: str = "") -> list[Leftover]:
    tasks = [card.task for card in workspace.store.board.page((), {}, True, 0, 0)[0]]
    return [*branches(workspace, tasks, given_up), *saved_works(workspace)]


def _of_task(workspace: Workspace, task: Task, given_up: str = "") -> list[Leftover]:
    return [item for item in _of_tasks(workspace, given_up) if item.task and item.task.key == task.key]


def _sweep(found: Iterable[Leftover], dry_run: bool, force: bool) -> Document:
    document: Document = {"dry_run": dry_run, "removed": [], "kept": [], "failed": []}
    for item in found:
        goes = item.status == "clean" or (force and item.status in ("dirty", "unmerged"))
        try:
            if goes and not dry_run:
                item.remove(force)
        except (GrindError, OSError) as error:
            document["failed"].append(_row(item._replace(detail=str(error))))
        else:
            document["removed" if goes else "kept"].append(_row(item))
    return document


def _row(item: Leftover) -> Document:
    return {
        "kind": item.kind,
        "name": item.name,
        "task": item.task and item.task.id,
        "path": item.path and str(item.path),
        "status": item.status,
        "detail": item.detail,
    }
