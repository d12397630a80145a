"""Every task as a user sees it: the log's tasks with the queue files read over them, in the order of work."""

import os
import posixpath
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from gitstate.model import schedule
from gitstate.model.events import Event
from gitstate.model.task import FINISHED, Task
from gitstate.model.usage import Usage
from gitstate.model.values import Definition, Source, State
from gitstate.store import codec
from gitstate.store.database import Database

decode_task = msgspec.msgpack.Decoder(Task).decode
encode = msgspec.msgpack.Encoder().encode
_decode_definition = msgspec.msgpack.Decoder(Definition).decode
ORDER = "ORDER BY open DESC, rank, folder, position, key"
LISTED = "(SELECT value FROM json_each(?))"


class Card(NamedTuple):
    """One task on the board, with the reason why it has to wait, if any."""

    task: Task
    hold: str
    """Why nobody should take it now."""


class QueuedEntry(NamedTuple):
    """What a source says about one task."""

    key: str
    id: str
    position: int | None
    definition: Definition | None
    """None for a started task whose entry is not in this clone's own copy."""
    edits: Sequence[Event] = ()
    """What the log has yet to be told about a started task."""
    sightings: object = None
    """What the source will remember once it has been. Only the source reads this."""


def mark(source: Source | None, digest: str = "") -> str:
    """The same for identical blocks. Only one with an id stays the same task in another file."""
    if source and source.issue:
        return f"issue:{digest or source.digest}"
    return f"{digest or source.digest}:{'' if source.has_id else source.path}" if source else ""


def is_spec(path: str) -> bool:
    """Whether a queue file is a spec's task list, and not a TASKS.md."""
    return path.lower().endswith(".md") and posixpath.basename(path) != "TASKS.md"


class Board:
    """The list of all tasks, logged or not, as a table in the index's database."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._written: tuple[dict[str, QueuedEntry], bytes] = {}, b""

    def card(self, key: str) -> Card | None:
        return next(iter(self._cards("WHERE key = ?", key)), None)

    def named(self, name: str) -> list[Card]:
        """The tasks with this id or key, else those whose id starts so: open ones, then the latest, first."""
        return self._cards(f"WHERE id = ?1 OR key = ?1 {ORDER}", name) or self._cards(
            f"WHERE id > ?1 AND id < ?1 || char(1114111) {ORDER} LIMIT 50", name
        )

    def page(
        self,
        states: Collection[str],
        labels: Mapping[str, str],
        finished: bool,
        limit: int,
        offset: int,
        tags: Collection[str] = (),
    ) -> tuple[list[Card], int]:
        conditions = [f"state IN {LISTED}" if states else "1" if finished else "open = 1"]
        # This lets a page of finished tasks come straight from the index of the order.
        if states and set(states) <= set(FINISHED):
            conditions = [f"open = 0 AND +{conditions[0]}"]
        values: list[object] = [as_json(states)] if states else []
        for label in labels.items():
            conditions.append("EXISTS (SELECT 1 FROM json_each(labels) AS l WHERE l.key = ? AND l.value = ?)")
            values += label
        for tag in tags:
            conditions.append("? IN (SELECT value FROM json_each(tags))")
            values.append(tag.lower())
        where = f"WHERE {' AND '.join(conditions)}"
        cards = self._cards(f"{where} {ORDER} LIMIT ? OFFSET ?", *values, limit or -1, offset)
        return cards, self._db.value(f"SELECT count(*) FROM board {where}", *values)

    def ready(self) -> Iterator[Task]:
        """The open tasks that nothing holds back.

        Best first. Decoded in growing pages, because the first is nearly always taken.
        """
        offset, size = 0, 8
        while cards := self._cards(f"WHERE open = 1 AND hold = '' {ORDER} LIMIT ? OFFSET ?", size, offset):
            yield from (card.task for card in cards)
            offset, size = offset + size, size * 4

    def held(self, limit: int) -> list[Card]:
        return self._cards(f"WHERE open = 1 AND hold != '' {ORDER} LIMIT ?", limit)

    def started(self) -> list[Task]:
        """Open tasks whose work could have reached the target."""
        return [card.task for card in self._cards("WHERE started")]

    def entry(self, key: str) -> Definition | None:
        """What the task's block says now."""
        data = self._db.value("SELECT data FROM entries WHERE key = ?", key)
        return _decode_definition(data) if data else None

    def pending_edits(self, key: str) -> list[Event]:
        return _decode_edits(self._db.value("SELECT edits FROM entries WHERE key = ?", key))

    def with_pending_edits(self) -> list[str]:
        return self._db.column("SELECT key FROM entries WHERE edits IS NOT NULL")

    def sightings(self, key: str) -> bytes | None:
        data: bytes | None = self._db.value("SELECT sightings FROM entries WHERE key = ?", key)
        return data

    def dependants_of_finished_work(self) -> list[Task]:
        """Open tasks, best first, that wait for one which has only to be approved or to land."""
        condition = (
            "key IN (SELECT d.key FROM board AS b INDEXED BY board_state JOIN dependencies AS d"
            " ON d.blocker = b.id WHERE b.state IN ('human_review', 'merge'))"
        )
        return [card.task for card in self._cards(f"WHERE {condition} {ORDER}")]

    def started_dependants(self) -> list[Task]:
        """Open tasks, best first, that have a change and a blocker."""
        cards = self._cards(f"WHERE started AND key IN (SELECT key FROM dependencies) {ORDER}")
        return [card.task for card in cards]

    def twins(self, key: str) -> list[Task]:
        """The entries with the same block as this one that are not in the log."""
        same = (
            "mark = (SELECT mark FROM entries WHERE key = ?1) AND key != ?1 AND key NOT IN (SELECT key "
            "FROM tasks)"
        )
        return [
            card.task for card in self._cards(f"WHERE key IN (SELECT key FROM entries WHERE {same})", key)
        ]

    def finished_entries(self) -> list[Task]:
        """Finished tasks whose blocks are still, or again, in a queue file."""
        return decode_all(self._db.get("finished_entries"))

    def ready_count(self, state: str = "") -> int:
        query = "SELECT count(*) FROM board INDEXED BY board_state WHERE hold = ''"
        return int(self._db.value(f"{query} AND state = ?", state) if state else self._db.value(query))

    def total_usage(self) -> Usage:
        columns = ", ".join(f"sum({name})" for name in Usage.__struct_fields__)
        return Usage(*self._db.query(f"SELECT {columns} FROM spending")[0])

    def counts(self) -> dict[State, int]:
        return dict(self._db.query("SELECT state, count(*) FROM board GROUP BY state"))

    def has_dependants(self, id: str) -> bool:
        return bool(self._db.query("SELECT 1 FROM dependencies WHERE blocker = ? LIMIT 1", id))

    def waits(self) -> list[tuple[str, str, State]]:
        """Each open task's id, with the id and state of a blocker that still holds it."""
        return self._db.query(
            "SELECT waiting.id, holding.id, holding.state FROM dependencies JOIN board AS waiting USING (key)"
            " JOIN board AS holding ON holding.id = blocker WHERE holding.holds ORDER BY 1, 2, holding.open"
        )

    def size(self) -> int:
        return int(self._db.value("SELECT count(*) FROM board"))

    def blockers(self, task: Task) -> dict[str, State]:
        if not task.definition.blocked_by:
            return {}
        query = f"SELECT id, state FROM board WHERE holds AND id IN {LISTED} ORDER BY id, open"
        return dict(self._db.query(query, as_json(task.definition.blocked_by)))

    def is_logged(self, id: str) -> bool:
        return bool(self._db.query("SELECT 1 FROM tasks WHERE id = ? LIMIT 1", id))

    def specs_under_way(self, branches: Collection[str]) -> set[str]:
        """The paths of the specs' task lists that have a started, open task on one of these branches."""
        rows = self._db.column("SELECT value FROM meta WHERE name > 'spec ' AND name < 'spec!'")
        return {path for path, branch in map(msgspec.msgpack.decode, rows) if branch in branches}

    def replace_entries(self, entries: Sequence[QueuedEntry], finished: Sequence[Task]) -> None:
        """Only those that differ from the last call's are looked at, unless another process came between."""
        now, (last, stamp) = {entry.key: entry for entry in entries}, self._written
        if stamp and stamp == self._db.get("entries"):
            keys = [*(key for key, x in now.items() if last.get(key) != x), *(last.keys() - now.keys())]
            before = set(self._db.query(f"SELECT * FROM entries WHERE key IN {LISTED}", as_json(keys)))
            rows = {_entry_row(now[key]) for key in keys if key in now}
        else:
            before, rows = set(self._db.query("SELECT * FROM entries")), set(map(_entry_row, entries))
        self._written = now, os.urandom(8)
        self._db.set("entries", self._written[1])
        gone, new = before - rows, rows - before
        self._db.many("DELETE FROM entries WHERE key = ?", ((row[0],) for row in gone))
        self._db.many("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)", new)
        self._db.set("finished_entries", encode(finished))
        # Taking a block out of the middle of a file only moves those above it.
        moved = {(row[0], *row[4:6]) for row in gone} & {(row[0], *row[4:6]) for row in new}
        only_moved = {key for key, text, _ in moved if text}
        self._db.many(
            "UPDATE board SET position = ? WHERE key = ?", ((r[2], r[0]) for r in new if r[0] in only_moved)
        )
        self.update({row[0] for row in gone | new} - only_moved)

    def update(self, keys: Collection[str]) -> None:
        """Writes these tasks' rows again, then the rank and hold of every task that they affect."""
        if not keys:
            return
        listed = as_json(keys)
        related = self._related(listed)
        self._db.query(f"DELETE FROM board WHERE key IN {LISTED}", listed)
        self._db.query(f"DELETE FROM dependencies WHERE key IN {LISTED}", listed)
        sources = self._db.query(
            "SELECT k.value, t.data, t.position, e.id, e.data, e.position, e.edits FROM json_each(?) AS k"
            " LEFT JOIN tasks AS t ON t.key = k.value LEFT JOIN entries AS e ON e.key = k.value",
            listed,
        )
        rows, dependencies = [], []
        for key, logged, logged_position, id, entry, position, edits in sources:
            task = _edited(decode_task(logged), edits, has_entry=bool(entry)) if logged else None
            if logged:
                self._note_logged(task or decode_task(logged))
            if task := task if logged else entry and Task(key, id, "implement", _decode_definition(entry)):
                rows.append(_row(task, logged_position if position is None else position))
                dependencies += [(key, blocker) for blocker in task.definition.blocked_by if task.is_open]
        self._db.many("INSERT INTO board VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        self._db.many("INSERT OR IGNORE INTO dependencies VALUES (?, ?)", dependencies)
        self._reschedule(related | self._related(listed))

    def _note_logged(self, task: Task) -> None:
        """Keeps what the reading of the queue files needs to know of a task in the log."""
        source = task.definition.source
        if source is None:
            if self.has_dependants(task.id):  # An entry may be held because no task had this id.
                self._db.set("queue", None)
        elif is_spec(source.path):
            if task.is_open and not (task.deleted or task.untrusted):
                self._db.set(f"spec {task.key}", encode((source.path, task.target or task.queue)))
            else:
                self._db.query("DELETE FROM meta WHERE name = ?", f"spec {task.key}")

    def _related(self, listed: str) -> set[str]:
        """Both ends of every dependency that these tasks are part of."""
        pairs = self._db.query(
            "SELECT d.key, b.key FROM dependencies AS d JOIN board AS b ON b.id = d.blocker WHERE "
            f"d.key IN {LISTED}"
            " UNION SELECT d.key, b.key FROM board AS b JOIN dependencies AS d ON b.id = d.blocker "
            f"WHERE b.key IN {LISTED}",
            listed,
            listed,
        )
        return {key for pair in pairs for key in pair}

    def _reschedule(self, keys: Collection[str]) -> None:
        query = "SELECT data, (SELECT count(*) FROM dependencies WHERE blocker = id) FROM board"
        rows = self._db.query(f"{query} WHERE +open AND key IN {LISTED}", as_json(keys)) if keys else []
        tasks = [(decode_task(data), unblocks) for data, unblocks in rows]
        self._db.many(
            "UPDATE board SET rank = ?, hold = ? WHERE key = ?",
            [
                (schedule.rank(task, n), schedule.wait_reason(task, self.blockers(task)), task.key)
                for task, n in tasks
            ],
        )

    def _cards(self, clause: str, *values: object) -> list[Card]:
        rows = self._db.query(f"SELECT data, hold FROM board {clause}", *values)
        return [Card(decode_task(data), hold) for data, hold in rows]


def decode_all(data: bytes | None) -> list[Task]:
    return msgspec.msgpack.decode(data, type=list[Task]) if data else []


def _decode_edits(data: bytes | None) -> list[Event]:
    return [
        event for fields in (msgspec.msgpack.decode(data) if data else ()) if (event := codec.decode(fields))
    ]


def _edited(task: Task, edits: bytes | None, *, has_entry: bool) -> Task | None:
    """A logged task as its source's edits will leave it. None for one that is in no list."""
    for event in _decode_edits(edits):
        from gitstate.model.apply import Refused, apply  # Few reads need it.

        with suppress(Refused):
            task = apply(task, event)
    is_untouched = task.state == "implement" and not (
        task.claim or task.sessions or task.reopenings or task.plan
    )
    return None if task.deleted or (task.withdrawn_from and is_untouched and not has_entry) else task


def _entry_row(entry: QueuedEntry) -> tuple[Any, ...]:
    key, id, position, text, edits, seen = entry
    pending = (encode([replace(x, task=key) for x in edits]), encode(seen)) if edits else (None, None)
    return key, id, position, mark(text.source if text else None), text and encode(text), *pending


def _row(task: Task, position: int) -> tuple[object, ...]:
    source = task.definition.source
    return (
        *(task.key, task.id, task.state, task.is_open, schedule.blocks_dependants(task)),
        task.is_open and bool(task.change),
        schedule.needs_a_person(task),
        schedule.rank(task, 0) if task.is_open else -task.updated_at,
        posixpath.dirname(source.path) if source else "",
        position,
        schedule.wait_reason(task, {}),
        msgspec.json.encode(task.definition.labels).decode(),
        as_json([tag.lower() for tag in task.definition.tags]),
        encode(task),
    )


def as_json(values: Collection[str]) -> str:
    return msgspec.json.encode(list(values)).decode()
