"""Finding the task that a user means."""

from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError, UsageError
from gitstate.store.board import Card


def find(workspace: Workspace, name: str) -> Card:
    """The task that a name means.

    By id or unique prefix. Of several tasks that have had one id, the open one or else the latest.
    """
    if not name:
        raise UsageError("the task's id is empty")
    cards = workspace.store.board.named(name.encode(errors="replace").decode())
    ids = sorted({card.task.id for card in cards})
    if not cards:
        raise GrindError(f"no task has the id {name}; see: git grind list --all")
    if len(ids) > 1:
        more = ", ..." if len(ids) > 8 else ""
        raise GrindError(f"{name} could mean {', '.join(ids[:8])}{more}; give more of the id")
    if len(cards) > 1 and cards[1].task.is_open:
        raise GrindError(f"several tasks have the id {ids[0]}; give each its own **ID**")
    return cards[0]
