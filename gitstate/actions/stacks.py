"""Telling, from the log alone, which work was begun on top of a blocker's before that landed."""

from typing import NamedTuple

from gitstate.actions.workspace import Workspace
from gitstate.model import events as e
from gitstate.model.task import Task
from gitstate.model.values import Change


class Footing(NamedTuple):
    """A blocker that has not landed, and whose work lies under a task's."""

    id: str
    is_outdated: bool = False
    """Whether that work, or some under it, has been edited since. A clean rebase is no edit."""


def stands_on(workspace: Workspace, task: Task) -> list[Footing]:
    if not (task.is_open and task.definition.blocked_by):
        return []
    if made := task.change or task.slices.checkpoint:
        return _footings(workspace, task, made.base, frozenset([task.key]))
    # A runner holds a task with blockers only to work on top of them.
    return [Footing(x.id) for x in unlanded_blockers(workspace, task)] if task.is_with_runner else []


def is_outdated(workspace: Workspace, task: Task) -> bool:
    return any(footing.is_outdated for footing in stands_on(workspace, task))


def unlanded_blockers(workspace: Workspace, task: Task) -> list[Task]:
    board = workspace.store.board
    named = (card.task for id in board.blockers(task) for card in board.named(id) if card.task.id == id)
    return [blocker for blocker in named if blocker.state != "completed"]


def versions(workspace: Workspace, task: Task) -> list[Change]:
    """Each form that its change has had. Newest first, and none from before the task was reopened."""
    changes: list[Change] = []
    kinds = "implemented", "revised", "committed", "mended", "reopened"
    for event in workspace.store.index.applied(task.key, *kinds):
        if isinstance(event, e.Implemented | e.Revised | e.Committed | e.Mended):
            changes.insert(0, event.change)
        else:
            changes = []
    return changes


def _footings(workspace: Workspace, task: Task, base: str, above: frozenset[str]) -> list[Footing]:
    """`above` are the tasks already passed, since blockers can be edited into a cycle."""
    found = []
    for blocker in (x for x in unlanded_blockers(workspace, task) if x.key not in above):
        version = next((x for x in versions(workspace, blocker) if x.commit == base), None)
        if version:
            below = _footings(workspace, blocker, version.base, above | {blocker.key})
            is_edited = not blocker.change or blocker.change.id != version.id
            found.append(Footing(blocker.id, is_edited or any(x.is_outdated for x in below)))
    return found
