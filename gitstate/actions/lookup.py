"""Finding the task that a user means, and logging what happens to it."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError, UsageError
from gitstate.model import events as e
from gitstate.model.names import slug
from gitstate.model.task import Task
from gitstate.model.workflow import find_row
from gitstate.store.board import Card
from gitstate.store.store import Companions

TEXT_CHANGED = "The task's text was edited after the work so far was done. Bring the work in line with it."


def find(workspace: Workspace, name: str) -> Card:
    """By id or unique prefix. Of several tasks that have had one id, the open one or else the latest."""
    if not name:
        raise UsageError("the task's id is empty")
    cards = workspace.store.board.named(name.encode(errors="replace").decode())
    ids = sorted({card.task.id for card in cards})
    if not cards:
        raise GrindError(f"no task has the id {name}; see: git grind list --all")
    if len(ids) > 1:
        raise GrindError(
            f"{name} could mean {', '.join(ids[:8])}{', ...' * (len(ids) > 8)}; give more of the id"
        )
    if len(cards) > 1 and cards[1].task.is_open:
        raise GrindError(f"several tasks have the id {ids[0]}; give each its own **ID**")
    return cards[0]


def record(workspace: Workspace, task: Task, *events: e.Event, companions: Companions | None = None) -> Task:
    """Logs events on a task. A queue entry enters the log here, when it is first acted on."""
    store = workspace.store
    with store.locked():
        first = [] if task.created_at or store.index.task(task.key) else _entering(workspace, task)
        return store.append([*first, *(_stamped(workspace, event, task) for event in events)], companions)[
            task.key
        ]


def entry_edits(workspace: Workspace, key: str) -> Sequence[e.Event]:
    """What the log has to catch up on, if the task's block was edited since it was logged."""
    logged, entry = workspace.store.index.task(key), workspace.store.board.entry(key)
    if not (logged and logged.definition.source and entry and entry.source):
        return ()
    old, new = logged.definition.source, entry.source
    if (old.digest, old.path, old.neighbours) == (new.digest, new.path, new.neighbours):
        return ()
    edited = e.Edited(
        entry.title, entry.description, entry.priority or "", entry.tags, None, entry.blocked_by, new
    )
    if old.digest != new.digest and find_row(logged, "restarted"):
        from gitstate.sources.tasksmd.identity import asks_for_other_work

        redact = workspace.store.redact
        as_logged = replace(entry, title=redact(entry.title), description=redact(entry.description))
        if asks_for_other_work(logged.definition, as_logged):
            return edited, e.Restarted(TEXT_CHANGED)
    return (edited,)


def _stamped(workspace: Workspace, event: e.Event, task: Task) -> e.Event:
    if isinstance(event, e.Implemented | e.HandedOver) and event.branch:
        return replace(event, task=task.key, clone=workspace.store.writer)
    return replace(event, task=task.key)


def _entering(workspace: Workspace, task: Task) -> list[e.Event]:
    # Identical twins enter together; otherwise they would look finished once the first one is.
    since = workspace.repository.tip(workspace.queue.branch)
    entries = (task, *workspace.store.board.twins(task.key))
    return [
        e.Created(_public_id(workspace, entry), entry.definition, "implement", since, task=entry.key)
        for entry in entries
    ]


def _public_id(workspace: Workspace, entry: Task) -> str:
    """An id made from a title is the same in every clone, so it cannot heed this machine's secrets."""
    title, source = entry.definition.title, entry.definition.source
    words = slug(workspace.store.redact(title))
    is_clean = (source and source.has_id) or re.fullmatch(rf"{words}-[0-9a-f]+(-\d+)?", entry.id)
    return entry.id if is_clean else f"{words}-{entry.key[:6]}"
