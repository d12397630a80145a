"""Notes: tasks in `idea`, which no runner takes until they are promoted."""

from collections.abc import Sequence
from typing import Literal

from gitstate.actions import tasks
from gitstate.actions.envelope import Document, current, envelope
from gitstate.actions.guards import is_in_session, require_person
from gitstate.actions.lookup import find
from gitstate.actions.transact import record
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError, UsageError
from gitstate.model import events as e
from gitstate.model.task import Task
from gitstate.model.values import Definition
from gitstate.store.codec import MAX_TEXT

Status = Literal["open", "promoted", "archived"]
_TITLE_LENGTH = 120


def create(workspace: Workspace, text: str, tags: Sequence[str]) -> Document:
    definition = Definition(_title(workspace, text), text, tags=tuple(dict.fromkeys(filter(None, tags))))
    if is_in_session(workspace):
        return tasks.propose(workspace, definition)
    return current(workspace, tasks.add_task(workspace, definition, "idea"))


def list_notes(workspace: Workspace, statuses: Sequence[Status], tags: Sequence[str], limit: int) -> Document:
    """The notes with one of these statuses and all of these tags, newest first."""
    states = () if "promoted" in statuses else ("idea", "abandoned")
    cards, _ = workspace.store.board.page(states, {}, True, 0, 0)
    wanted = [
        card
        for card in reversed(cards)
        if set(tags) <= set(card.task.definition.tags) and _status(workspace, card.task) in statuses
    ]
    wanted.sort(key=lambda card: -card.task.created_at)
    notes = [
        envelope(workspace, card, with_history=False) | {"status": _status(workspace, card.task)}
        for card in wanted[: limit or None]
    ]
    return {"tasks": notes, "total": len(wanted), "limit": limit, "offset": 0}


def show(workspace: Workspace, name: str) -> Document:
    task = _note(workspace, name, "open", "promoted", "archived")
    return current(workspace, task) | {"status": _status(workspace, task)}


def edit(workspace: Workspace, name: str, text: str | None, tags: Sequence[str]) -> Document:
    if text is None and not tags:
        raise UsageError("nothing to change; give the new text, or --tag")
    title = None if text is None else _title(workspace, text)
    key = _note(workspace, name, "open").key
    return tasks.edit(workspace, tasks.Edit(id=key, title=title, description=text, tags=list(tags) or None))


def archive(workspace: Workspace, name: str, reason: str) -> Document:
    key = _note(workspace, name, "open").key
    return tasks.abandoned(workspace, tasks.Abandon(id=key, reason=reason.strip() or "archived"))


def reopen(workspace: Workspace, name: str) -> Document:
    return tasks.reopen(workspace, tasks.Reopen(id=_note(workspace, name, "archived").key))


def promote(workspace: Workspace, name: str) -> Document:
    """Makes a note a task in `specify`. Promoting twice changes nothing."""
    require_person(workspace, "make an idea a task")
    task = _note(workspace, name, "open", "promoted")
    if task.untrusted:
        raise GrindError(f"{task.id} was written with an unknown key; claim it first")
    return current(workspace, record(workspace, task, e.Promoted()) if task.is_note else task)


def _note(workspace: Workspace, name: str, *accepted: Status) -> Task:
    task = find(workspace, name).task
    status = _status(workspace, task)
    if status in accepted:
        return task
    ways = {
        None: f"is a task, not a note; see: git grind get {task.id}",
        "promoted": f"has become a task; see: git grind get {task.id}",
        "archived": f"is archived; first: git grind note reopen {task.id}",
        "open": "is not archived",
    }
    raise GrindError(f"{task.id} {ways[status]}")


def _status(workspace: Workspace, task: Task) -> Status | None:
    if task.is_note:
        return "open" if task.is_open else "archived"
    created = () if task.definition.source else workspace.store.index.applied(task.key, "created")
    return "promoted" if any(isinstance(x, e.Created) and x.state == "idea" for x in created) else None


def _title(workspace: Workspace, text: str) -> str:
    if not text.strip() or len(text) > MAX_TEXT:
        raise UsageError(f"a note takes 1 to {MAX_TEXT:,} characters of text")
    # Redacted before it is cut, so that no credential is left in halves.
    line = " ".join(workspace.store.redact(text).strip().partition("\n")[0].split())
    return line if len(line) <= _TITLE_LENGTH else f"{line[:_TITLE_LENGTH].rsplit(' ', 1)[0]}…"
