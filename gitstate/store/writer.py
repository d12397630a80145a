"""Appending to this clone's log. Only `gitstate.actions.transact` may import this."""

import os
import time
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from gitstate.git.batch import RefUpdate
from gitstate.model.apply import apply
from gitstate.model.events import Event
from gitstate.model.task import Task
from gitstate.store import codec, refs
from gitstate.store.older_readers import wrapped
from gitstate.store.store import Store

Companions = Callable[[Mapping[str, Task]], Sequence[RefUpdate]]
"""Is given the tasks as the events leave them, and names the other refs that move in the same transaction."""


def append(store: Store, events: Sequence[Event], companions: Companions | None = None) -> dict[str, Task]:
    """Logs the events as one commit and returns their tasks, or raises `Refused` and stores nothing."""
    now = int(time.time())
    stored = store.as_stored([replace(event, at=now) for event in events])
    with store.locked():
        try:
            return _append(store, stored, companions)
        except refs.RefMoved:  # The index was behind, as after a writer died between its two steps.
            store.refresh()
            return _append(store, stored, companions)


def _append(store: Store, events: Sequence[Event], companions: Companions | None) -> dict[str, Task]:
    index, tasks = store.index, dict[str, Task]()
    for event in events:
        if event.task:
            tasks[event.task] = apply(tasks.get(event.task) or index.task(event.task), event)
    tips, log = index.tips(), refs.LOGS + store.writer
    old, heads = tips.get(log, ""), index.heads()
    parents = [*([old] if old else []), *(head for head in heads if head != old)]
    kinds = ", ".join(event.kind for event in events[:8]) or "logs joined"
    payload = {
        "clock": index.latest_clock(parents, tasks) + 1,
        "host": os.uname().nodename,
        **wrapped([codec.fields_of(event) for event in events]),
        "checked": all(map(index.is_clean, parents)),
    }
    new = store.objects.write(
        f"{' '.join(task.id for task in tasks.values()) or 'run'}: {kinds}", payload, parents
    )
    store.move([RefUpdate(log, old, new), *(companions(tasks) if companions else ())])
    store.catch_up(tips | {log: new})
    return tasks
