"""What an edit does to a task in the log."""

from typing import Any

from msgspec.structs import replace

from gitstate.model import entry_text
from gitstate.model import events as e
from gitstate.model.task import FIXES, Task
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
    """Two clones may start one entry unknown to each other. A text that the log lacks is then an edit."""
    source, own = event.definition.source, task.definition.source
    if not (event.queue and source and own) or source.digest in task.texts:
        return event
    replaces = task.definition if own.digest in event.earlier else None
    return e.Edited(entry=event.definition, replaces=replaces, task=event.task, at=event.at)


def _with_entry(task: Task, event: e.Edited, entry: Definition) -> Task:
    before = task.definition
    if event.settles:
        definition, clashes = replace(entry, labels=before.labels), list[Clash]()
    else:
        # Whoever edits a field again, having had either side of its clash, has settled that.
        touched = entry_text.changed_fields(event.replaces, entry) if event.replaces else set()
        sides = {clash.field: (clash.kept, clash.other) for clash in task.clashes if clash.field in touched}
        base = event.replaces and entry_text.with_fields(
            event.replaces, before, entry_text.having(event.replaces, sides)
        )
        definition, clashes = entry_text.merge(base, before, entry)
        still = (clash for clash in task.clashes if clash.field not in touched)
        clashes = list({clash.field: clash for clash in (*still, *clashes)}.values())
    assert entry.source and definition.source
    task = replace(task, id=event.id or task.id, definition=definition, clashes=tuple(clashes))
    task = _remembering(_remembering(task, entry.source.digest), definition.source.digest)
    return _restarted(task) if entry_text.request_of(before) != entry_text.request_of(definition) else task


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
