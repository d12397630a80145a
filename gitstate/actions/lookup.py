"""Finding the task that a user means."""

import re
import shlex

from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError, UsageError
from gitstate.model.names import issue_id
from gitstate.model.task import Task
from gitstate.store.board import Card

_MOST_COMPARED = 500


def find(workspace: Workspace, name: str) -> Card:
    """The task that a name means.

    By id or unique prefix, or as an issue. Of several tasks that have had one id, the open one or else the
    latest.
    """
    if not name:
        raise UsageError("the task's id is empty")
    cards = cards_named(workspace, name)
    if not cards and issue_number(name):
        raise GrindError(f"{name} is not a task here; to work on it: git grind run {shlex.quote(name)}")
    ids = sorted({card.task.id for card in cards})
    if not cards:
        raise GrindError(
            f"no task has the id {name}; {_similar(workspace, name) or 'see: git grind list --all'}"
        )
    if len(ids) > 1:
        more = ", ..." if len(ids) > 8 else ""
        raise GrindError(f"{name} could mean {', '.join(ids[:8])}{more}; give more of the id")
    if len(cards) > 1 and cards[1].task.is_open:
        raise GrindError(f"several tasks have the id {ids[0]}; give each its own **ID**")
    return cards[0]


def _similar(workspace: Workspace, name: str) -> str:
    from difflib import get_close_matches

    cards, _ = workspace.store.board.page((), {}, True, _MOST_COMPARED, 0)
    close = get_close_matches(name[:200], [card.task.id for card in cards], 1, 0.75)
    return f"did you mean {close[0]}?" if close else ""


def cards_named(workspace: Workspace, name: str) -> list[Card]:
    """An issue's number is no prefix: `issue-1` never means `issue-12`."""
    board, number = workspace.store.board, issue_number(name)
    cards = board.named(name.encode(errors="replace").decode())
    if not number:
        return cards
    others = [card for card in cards if card.task.id == name or not card.task.definition.issue]
    return others or [card for card in board.named(issue_id(number)) if _is_issue(card.task, number, name)]


def issue_number(name: str) -> int:
    """The number in `#12`, in an issue's URL or in the id of its task. 0 for any other name."""
    found = re.fullmatch(r"(?:#|issue-)([0-9]{1,9})|https?://\S+/issues/([0-9]{1,9})/?(?:[?#]\S*)?", name)
    return int(found[1] or found[2]) if found else 0


def may_mean(name: str, url: str) -> bool:
    """Whether a name with an issue's number means the one at this URL, and not another repository's."""
    given, real = (re.sub(r"^https?://(www\.)?|/?([?#].*)?$", "", text.lower()) for text in (name, url))
    return "/" not in name or given == real


def _is_issue(task: Task, number: int, name: str) -> bool:
    source = task.definition.source
    return bool(source and source.issue == number and may_mean(name, source.path))
