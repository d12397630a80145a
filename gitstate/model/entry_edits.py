"""The rules that tell a person's edit of a started task's entry from a copy that is merely old.

A source has many copies, and most are out of date. So a copy is never compared with the log, only with
what this clone last saw in that same copy.
"""

from itertools import pairwise
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from gitstate.model import events as e
from gitstate.model.entry_text import request_of
from gitstate.model.task import HUMAN_REVIEW_TAG, Task
from gitstate.model.values import Definition

REMOTE = "remote"
"""The name of the copy that all clones share. Each clone's own goes by the name of its log."""

Movement = Literal["none", "forward", "other"]
"""What git did to a copy between two looks: nothing, only new commits, or a stash, reset or checkout."""


class Sighting(Struct, frozen=True, omit_defaults=True):
    """What one copy of a queue file said about an entry, when it was read."""

    text: Definition | None = None
    """The last text that it had, even if it is gone now."""
    is_present: bool = False
    id: str = ""
    """The id that it gives itself, if any."""
    head: str = ""
    stash: str = ""


def proposed_edits(
    task: Task, copy: str, last: Sighting, now: Sighting, movement: Movement, *, is_older: bool = False
) -> list[e.Event]:
    """What to log for an open task. `is_older`: the text is from before the task began, as git shows."""
    if not now.is_present:
        return [e.Withdrawn(copy)] if last.is_present and _is_withdrawal(task, copy, movement) else []
    events: list[e.Event] = []
    if not last.is_present:
        # An entry that a person types back in is wanted, even if the remote has dropped it.
        returned = (copy, REMOTE) if movement == "none" else (copy,)
        events += (e.Withdrawn(name, on=False) for name in task.withdrawn_from if name in returned)
    assert now.text and now.text.source
    if last.text and _placed_alike(last.text, now.text):
        return events
    is_retold = last.text is None or _digest(last.text) != _digest(now.text)
    if last.text and not last.is_present and _restraints(now.text) - _restraints(last.text):
        is_older = False  # It may have gained the hold just before it left, when nobody looked.
    is_earlier = is_older or _digest(now.text) in task.texts
    if (
        is_retold
        and is_earlier
        and movement != "none"
        and not _changes_a_hold(task, last, now.text, movement)
    ):
        return events
    return [*events, edit(now.text, last.text, id=now.id if now.id not in (last.id, task.id) else "")]


def edit(text: Definition, replaces: Definition | None, *, id: str = "", settles: bool = False) -> e.Edited:
    """The event for an entry's new text."""
    return e.Edited(id=id or None, entry=text, replaces=replaces, settles=settles)


def _is_withdrawal(task: Task, copy: str, movement: Movement) -> bool:
    if copy in task.withdrawn_from:
        return False
    if movement != "none" and (task.was_landed or REMOTE in task.withdrawn_from):
        return False  # The copy has only caught up, with the task's own landing or with the remote.
    return not (task.branch and task.branch == task.target)  # Whoever works on the target ticks it off.


def _changes_a_hold(task: Task, last: Sighting, text: Definition, movement: Movement) -> bool:
    """Taking a hold or a blocker out again leads back to an earlier text, and is an edit all the same.

    If the log has had that very step before, this copy may only be catching up with it. Doubt holds, so
    then only a step that holds the task back counts.
    """
    return (
        movement == "forward"
        and last.text is not None
        and _digest(last.text) == _digest(task.definition)
        and request_of(last.text) == request_of(text)
        and (
            (_digest(last.text), _digest(text)) not in pairwise(task.texts)
            or _restraints(last.text) < _restraints(text)
        )
    )


def _restraints(text: Definition) -> set[tuple[str, str]]:
    holds = [text.source.hold] if text.source and text.source.hold else []
    return {
        *(("hold", hold) for hold in holds),
        *(("blocker", id) for id in text.blocked_by),
        *(("gate", tag) for tag in text.tags if tag == HUMAN_REVIEW_TAG),
    }


def _digest(text: Definition) -> str:
    return text.source.digest if text.source else ""


def _placed_alike(one: Definition, other: Definition) -> bool:
    """The entries around it come and go, and that is no edit."""
    assert one.source and other.source
    around = {"neighbours": other.source.neighbours, "body_is_unique": other.source.body_is_unique}
    return replace(one, source=replace(one.source, **around)) == other
