"""Holding tasks back from runners, and the queue as runners see it."""

import time
from collections.abc import Sequence

from gitstate.actions.envelope import Document, current
from gitstate.actions.guards import not_yet_in_effect, require_person
from gitstate.actions.lookup import find
from gitstate.actions.requests import OnTask
from gitstate.actions.specification_gates import without_a_plan
from gitstate.actions.transact import record
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.model import events as e
from gitstate.model.entry_edits import edit
from gitstate.model.task import Task
from gitstate.store import refs
from gitstate.store.board import Card

GROUPS = ("running", "queued", "stopped", "waiting", "blocked", "finished")
_RECENT = 3600


def accept(workspace: Workspace, request: OnTask) -> Document:
    """Queue a session's proposal, or any other idea, as it is."""
    require_person(workspace, "accept a proposal")
    task = find(workspace, request.id).task
    if task.state != "idea":
        raise GrindError(f"{task.id} is in {task.state}; only a proposal or another idea can be accepted")
    if task.untrusted:
        raise GrindError(f"{task.id} was written with an unknown key; claim it first")
    return _set(workspace, task, held=False)


def hold(workspace: Workspace, request: OnTask) -> Document:
    """Keep runners from taking a task."""
    return queue_stop(workspace, [request.id])[0]


def lift_hold(workspace: Workspace, request: OnTask) -> Document:
    """Let runners take a task that was held back."""
    return queue_add(workspace, [request.id], ready=False)[0]


def queue_add(workspace: Workspace, names: Sequence[str], *, ready: bool) -> list[Document]:
    require_person(workspace, "let runners take a task")
    tasks = _open_tasks(workspace, names)
    if not ready and (idea := next((task for task in tasks if task.state == "idea"), None)):
        raise GrindError(
            f"{idea.id} is only an idea. Queue it as it is with --ready, or: git grind note plan {idea.id}"
        )
    return [_set(workspace, task, held=False) for task in tasks]


def queue_stop(workspace: Workspace, names: Sequence[str]) -> list[Document]:
    return [_set(workspace, task, held=True) for task in _open_tasks(workspace, names)]


def queue_status(workspace: Workspace, *, everything: bool) -> Document:
    """The tasks in the groups that `queue status` shows.

    Finished tasks show for an hour, unless `everything`.
    """
    running = {key for key, _ in workspace.leases.live(refs.TASK_LOCKS)}
    groups: Document = {name: [] for name in GROUPS}
    since = 0 if everything else time.time() - _RECENT
    for card in workspace.store.board.page((), {}, True, 0, 0)[0]:
        task = card.task
        if not task.is_note and (task.is_open or task.updated_at >= since):
            reason = card.hold if task.is_open else ""
            row = {
                "id": task.id,
                "title": task.definition.title,
                "state": task.state,
                "reason": reason or None,
            }
            groups["running" if task.key in running else _group(card)].append(row)
    return groups


def _group(card: Card) -> str:
    if not card.task.is_open:
        return "finished"
    if card.task.held:
        return "stopped"
    return "blocked" if card.task.block else "waiting" if card.hold else "queued"


def _open_tasks(workspace: Workspace, names: Sequence[str]) -> list[Task]:
    """All are looked up before any is changed."""
    tasks = {task.key: task for task in (find(workspace, name).task for name in names)}
    for task in tasks.values():
        if not task.is_open:
            raise GrindError(f"{task.id} is {task.state}; to run it again: git grind reopen {task.id}")
    return list(tasks.values())


def _set(workspace: Workspace, task: Task, *, held: bool) -> Document:
    events: list[e.Event] = [e.Held(held)] if task.held != held else []
    if task.state == "idea" and not held:
        events += [e.Promoted(ready=True), *without_a_plan(workspace, task)]
    if not held and (settling := _settling(workspace, task)):
        require_person(workspace, "settle what a task's entry says")
        events += settling
    task = record(workspace, task, *events) if events else task
    preface = not_yet_in_effect(workspace, task) if held else ""
    if held and (lease := workspace.lease_on(task.key)) and workspace.leases.is_local(lease):
        preface = f"A run is working on it now; to interrupt that: git grind stop --now\n{preface}".strip()
    return current(workspace, task, preface)


def _settling(workspace: Workspace, task: Task) -> list[e.Event]:
    """Ends any doubt about a started task's entry: it goes on, with the text that this clone's copy has."""
    entry, source = workspace.store.board.entry(task.key), task.definition.source
    events: list[e.Event] = [e.Withdrawn(copy, on=False) for copy in task.withdrawn_from]
    differs = (
        entry
        and entry.source
        and source
        and (entry.source.digest, entry.tags) != (source.digest, task.definition.tags)
    )
    # A plain `queue stop` is lifted without a word about the text.
    if task.created_at and (task.clashes or (differs and not task.held)):
        events.append(edit(entry or task.definition, task.definition, settles=True))
    return events
