"""Finding tasks: by what they need next, by their text, and by their dependencies."""

from collections.abc import Collection
from typing import Literal, NamedTuple

import msgspec

from gitstate.model.values import Definition
from gitstate.store.board import LISTED, ORDER, Card, as_json, decode_task
from gitstate.store.database import Database

Need = Literal["person", "running", "completed", "gate", "work", "plan", "waiting", "idea", "abandoned"]

_NEED = f"""CASE
    WHEN NOT open OR state = 'idea' THEN state
    WHEN key IN {LISTED} OR hold LIKE 'claimed by %' THEN 'running'
    WHEN needs_person THEN 'person'
    WHEN hold != '' THEN 'waiting'
    WHEN state = 'specify' THEN 'plan'
    WHEN state = 'implement' OR state LIKE 'fix%' THEN 'work'
    ELSE 'gate' END"""


class Filter(NamedTuple):
    """The conditions of a search for tasks. Every one that is given must hold."""

    text: str = ""
    state: str = ""
    priority: str = ""
    tag: str = ""
    label: str = ""
    """As key=value."""


class _Searchable(msgspec.Struct):
    """The part of a task that a search reads, so that the rest need not be decoded."""

    id: str
    definition: Definition


_decode_searchable = msgspec.msgpack.Decoder(_Searchable).decode


def keys_by_need(database: Database, running: Collection[str]) -> dict[Need, list[str]]:
    """Every task, by what it needs next. Open ones are in the order of work, finished ones latest first."""
    groups: dict[Need, list[str]] = {}
    for need, key in database.query(f"SELECT {_NEED}, key FROM board {ORDER}", as_json(running)):
        groups.setdefault(need, []).append(key)
    return groups


def matching(database: Database, wanted: Filter) -> set[str]:
    words = wanted.text.casefold().split()
    rows = database.query("SELECT key, data FROM board WHERE ?1 IN ('', state)", wanted.state)
    return {key for key, data in rows if _matches(_decode_searchable(data), wanted, words)}


def cards(database: Database, keys: Collection[str]) -> list[Card]:
    rows = database.query(f"SELECT data, hold FROM board WHERE key IN {LISTED} {ORDER}", as_json(keys))
    return [Card(decode_task(data), hold) for data, hold in rows]


def keys_of(database: Database, ids: Collection[str]) -> dict[str, str]:
    """The task that each id means: the first open one, else the latest."""
    rows = database.query(f"SELECT id, key FROM board WHERE id IN {LISTED} {ORDER}", as_json(ids))
    return dict(reversed(rows))


def dependencies(database: Database) -> list[tuple[str, str]]:
    """The ids of a task and of an open task that comes after it. Those that still hold come first."""
    holds = "(SELECT max(holds) FROM board AS first WHERE first.id = blocker)"
    query = f"SELECT blocker, id, {holds} FROM dependencies JOIN board USING (key) {ORDER}"
    known = [row for row in database.query(query) if row[2] is not None]
    return [(blocker, id) for blocker, id, _ in sorted(known, key=lambda row: not row[2])]


def dependants(database: Database, id: str) -> list[str]:
    return database.column(
        f"SELECT id FROM dependencies JOIN board USING (key) WHERE blocker = ? {ORDER}", id
    )


def _matches(task: _Searchable, wanted: Filter, words: list[str]) -> bool:
    definition = task.definition
    labels = [f"{name}={value}" for name, value in definition.labels.items()]
    text = "\n".join(
        (task.id, definition.title, definition.description, *definition.tags, *labels)
    ).casefold()
    return (
        wanted.priority in ("", definition.priority)
        and wanted.tag in ("", *definition.tags)
        and wanted.label in ("", *labels)
        and all(word in text for word in words)
    )
