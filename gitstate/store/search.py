"""Finding tasks: by what they need next, by their text, and by their dependencies."""

from collections.abc import Collection
from typing import Literal, NamedTuple

import msgspec

from gitstate.model.values import Definition
from gitstate.store.board import LISTED, ORDER, Card, as_json, decode_task
from gitstate.store.database import Database

Need = Literal[
    "person",
    "proposed",
    "running",
    "merge",
    "reverted",
    "gone",
    "completed",
    "closed",
    "work",
    "waiting",
    "idea",
    "abandoned",
]

# `merge` takes finished work from whoever has claimed it.
_TO_LAND = "state = 'merge' AND NOT needs_person AND (hold = '' OR hold LIKE 'claimed by %')"
_NEED = f"""CASE
    WHEN state = 'idea' AND json_extract(labels, '$.grind') = 'proposal' THEN 'proposed'
    WHEN state = 'idea' THEN state
    WHEN {_TO_LAND} THEN 'merge'
    WHEN hold != '' THEN 'waiting'
    ELSE 'work' END"""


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


def keys_by_need(database: Database, left_out: Collection[str]) -> dict[Need, list[str]]:
    """Tasks by what they need next. Open ones are in the order of work, finished ones latest first."""
    # Most tasks are finished. Their keys come from the index of the order alone, as one value.
    query = f"SELECT json_group_array(key) FROM (SELECT key FROM board WHERE open = 0 {ORDER})"
    ended = msgspec.json.decode(database.value(query))
    abandoned = set(database.column("SELECT key FROM board WHERE state = 'abandoned'"))
    closed = set(database.column("SELECT key FROM closed")) - abandoned
    groups: dict[Need, list[str]] = {
        "completed": [key for key in ended if key not in abandoned and key not in closed],
        "closed": [key for key in ended if key in closed],
        "abandoned": [key for key in ended if key in abandoned],
    }
    query = f"SELECT {_NEED}, key FROM board WHERE open = 1 AND +key NOT IN {LISTED} {ORDER}"
    for need, key in database.query(query, as_json(left_out)):
        groups.setdefault(need, []).append(key)
    return groups


def needing_a_person(database: Database) -> list[str]:
    return database.column("SELECT key FROM board WHERE needs_person ORDER BY rank, folder, position, key")


def idle_counts(database: Database, running: Collection[str]) -> tuple[int, int]:
    """The sizes of the groups `work` and `merge`, with no look at each task that is ready."""
    count = "SELECT count(*) FROM board INDEXED BY"
    ready = "hold = '' AND state != 'merge'"
    free, taken, stuck, to_land = database.query(
        f"SELECT ({count} board_state WHERE {ready}),"
        f" (SELECT count(*) FROM board WHERE key IN {LISTED} AND NOT needs_person AND +{ready}),"
        f" ({count} board_needs_person WHERE needs_person AND {ready}),"
        f" ({count} board_state WHERE {_TO_LAND} AND key NOT IN {LISTED})",
        *[as_json(running)] * 2,
    )[0]
    return free - taken - stuck, to_land


def matching(database: Database, wanted: Filter) -> set[str]:
    words = wanted.text.casefold().split()
    rows = database.query("SELECT key, data FROM board WHERE ?1 IN ('', state)", wanted.state)
    return {key for key, data in rows if _matches(_decode_searchable(data), wanted, words)}


def cards(database: Database, keys: Collection[str]) -> list[Card]:
    """In the order of the keys."""
    query = "SELECT data, hold FROM json_each(?) AS k CROSS JOIN board ON board.key = k.value ORDER BY k.key"
    rows = database.query(query, as_json(keys))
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
