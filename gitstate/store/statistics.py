"""Read-only questions about many tasks at once."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

import msgspec

from gitstate.model.events import Event
from gitstate.model.task import Task
from gitstate.store import codec
from gitstate.store.board import decode_task, encode
from gitstate.store.database import Database

# Left to itself, SQLite takes the index on state and sorts every landed task.
_IN_ORDER = "board INDEXED BY board_order"
_LANDED = "open = 0 AND state = 'completed'"


class History(NamedTuple):
    """A task, with those of its events that were asked for."""

    task: Task
    events: list[Event]


class Recent(NamedTuple):
    """How many tasks have landed since some moment, and what they cost."""

    landed: int
    cost_usd: float | None
    """Of those whose cost is known."""
    unpriced: int


def histories(database: Database, kinds: Collection[str]) -> list[History]:
    """Each logged task, with its applied events of these kinds in order."""
    # The bytes only narrow the search; any text could hold them.
    wanted = " OR ".join("instr(data, ?)" for _ in kinds)
    rows = database.query(
        f"SELECT key, data FROM events WHERE status = 'applied' AND ({wanted})"
        " ORDER BY key, clock, commit_id, seq",
        *map(encode, kinds),
    )
    events: dict[str, list[Event]] = defaultdict(list)
    for key, data in rows:
        fields = msgspec.msgpack.decode(data)
        if fields["kind"] in kinds and (event := codec.decode(fields)):
            events[key].append(event)
    tasks = map(decode_task, database.column("SELECT data FROM tasks ORDER BY position"))
    return [History(task, events[task.key]) for task in tasks if not task.untrusted]


def landed_tasks(database: Database, limit: int = -1) -> list[Task]:
    """The tasks that have landed, latest first."""
    order = "rank, (SELECT max(clock) FROM events WHERE events.key = board.key) DESC"
    rows = database.column(f"SELECT data FROM {_IN_ORDER} WHERE {_LANDED} ORDER BY {order} LIMIT ?", limit)
    return [decode_task(data) for data in rows]


def landed_since(database: Database, moment: int) -> Recent:
    # A finished task's rank is the time of its last event, negated.
    row = database.query(
        f"SELECT count(*), sum(cost_usd), count(*) - count(cost_usd) FROM {_IN_ORDER}"
        f" LEFT JOIN spending USING (key) WHERE {_LANDED} AND rank <= ? AND key NOT IN closed",
        -moment,
    )[0]
    return Recent(*row)


def closed_count(database: Database) -> int:
    """How many completed tasks needed no change."""
    return int(database.value("SELECT count(*) FROM closed"))


def with_id_prefix(database: Database, prefix: str, limit: int) -> list[Task]:
    """The tasks whose id starts so. Open ones come first, in the order of work."""
    query = (
        "SELECT data FROM board WHERE id >= ?1 AND id < ?1 || char(1114111) ORDER BY open DESC, rank LIMIT ?2"
    )
    return [decode_task(data) for data in database.column(query, prefix, limit)]
