"""What an edit does to a task in the log."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from gitstate.model import entry_text
from gitstate.model import events as e
from gitstate.model.task import FIXES, HUMAN_REVIEW_TAG, Task
from gitstate.model.values import Clash, Definition

TEXT_CHANGED = "The task's text was edited after the work so far was done. Bring the work in line with it."
_TEXTS_KEPT = 200


def edited(task: Task, event: e.Edited) -> Task:
    if event.entry and event.entry.source and task.definition.source:
        return _with_entry(task, event, event.entry)
    changes: dict[str, Any] = {
        name: value for name in Definition.__struct_fields__ if (value := getattr(event, name)) is not None
    }
    if event.priority == "":
        changes["priority"] = None
    return _remembering(
        replace(task, definition=replace(task.definition, **changes)),
        event.source.digest if event.source else None,
    )


def second_start(task: Task, event: e.Created) -> e.Event:
    """The event to apply when a task that exists is created again.

    Two clones may start one entry unknown to each other. A text that the log lacks is then an edit.
    """
    source, own = event.definition.source, task.definition.source
    if not (event.queue and source and own):
        return event
    if source.digest in task.texts:
        # An earlier text changes nothing, but a human gate that was logged is lifted only by a command.
        tags = task.definition.tags
        adds_gate = HUMAN_REVIEW_TAG in event.definition.tags and HUMAN_REVIEW_TAG not in tags
        return e.Edited(tags=(*tags, HUMAN_REVIEW_TAG), task=event.task, at=event.at) if adds_gate else event
    replaces = task.definition if own.digest in event.earlier else None
    return e.Edited(entry=event.definition, replaces=replaces, task=event.task, at=event.at)


def _with_entry(task: Task, event: e.Edited, entry: Definition) -> Task:
    before = task.definition
    if event.settles:
        definition, clashes = replace(entry, labels=before.labels), list[Clash]()
    else:
        definition, clashes = entry_text.merge(event.replaces, before, entry)
        clashes = _unsettled(task.clashes, clashes, event.replaces, entry, definition)
    assert entry.source and definition.source
    task = replace(task, id=event.id or task.id, definition=definition, clashes=tuple(clashes))
    task = _remembering(_remembering(task, entry.source.digest), definition.source.digest)
    return _restarted(task) if entry_text.request_of(before) != entry_text.request_of(definition) else task


def _unsettled(
    old: Sequence[Clash],
    new: Sequence[Clash],
    replaces: Definition | None,
    entry: Definition,
    now: Definition,
) -> list[Clash]:
    """An edit moves only its own side of a clash, since its author may never have seen the other.

    So a clash lasts until both sides read the same.
    """
    was = entry_text.shown_fields(replaces) if replaces else {}
    edited, kept = entry_text.shown_fields(entry), entry_text.shown_fields(now)
    left = (x for x in old if not x.other == was.get(x.field, "") != edited.get(x.field, ""))
    clashes = (replace(clash, kept=kept.get(clash.field, "")) for clash in (*left, *new))
    return [clash for clash in dict.fromkeys(clashes) if clash.kept != clash.other]


def _remembering(task: Task, digest: str | None) -> Task:
    if not digest or task.texts[-1:] == (digest,):
        return task
    return replace(task, texts=(*task.texts, digest)[-_TEXTS_KEPT:])


def _restarted(task: Task) -> Task:
    """Work that was done for the old text is no longer the task's change. Its snapshot stays."""
    if task.block and (task.block.resume in FIXES or task.change):
        task = replace(task, block=replace(task.block, resume="implement"))
    if task.change or task.sessions:
        task = replace(task, change=None, reviews={}, screened=(), last_failure=TEXT_CHANGED)
    return task
