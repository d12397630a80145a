"""The fold of all logs, kept up to date one commit at a time."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from msgspec.structs import astuple

from gitstate.model.events import Created, Event, Verified
from gitstate.model.fold import Logged, Position, Status, advance, fold
from gitstate.model.task import Task
from gitstate.model.usage import Usage
from gitstate.model.values import Source
from gitstate.store import codec
from gitstate.store.board import Board, as_json, decode_task, encode
from gitstate.store.database import Database
from gitstate.store.keys import fingerprint

if TYPE_CHECKING:
    from gitstate.store.objects import StateCommit

_MAX_CLOCK = 2**62
_MAX_STRANGERS_CLOCK = 2**40  # So that there is always room to write after one.
MISSING = "is missing"
_UNREADABLE = {"kind": ""}


class HistoryItem(NamedTuple):
    fields: dict[str, Any]
    author: str
    status: Status


class Signer(NamedTuple):
    fingerprint: str
    public_key: bytes
    name: str
    trusted: bool


def mark(source: Source | None) -> str:
    """The same for identical blocks. Only one with an id stays the same task in another file."""
    return f"{source.digest}:{'' if source.has_id else source.path}" if source else ""


class Index:
    def __init__(self, database: Database, board: Board) -> None:
        self._db = database
        self._board = board
        self.watched_changed = False

    def task(self, key: str) -> Task | None:
        return next(iter(self._tasks("key = ?", key)), None)

    def tasks_with_id(self, id: str) -> list[Task]:
        return self._tasks("id = ? ORDER BY position DESC", id)

    def open_entries(self) -> list[Task]:
        return self._tasks("open AND mark != '' ORDER BY id")

    def watched(self) -> list[str]:
        """The branches that work outside a run is on, and those that it would land on."""
        return self._db.column("SELECT branch FROM watched UNION SELECT target FROM watched")

    def applied(self, key: str, *kinds: str) -> list[Event]:
        """A task's events of these kinds, or with the empty key the events of runs, in order."""
        query = "SELECT data FROM events WHERE key = ? AND status = 'applied' AND unknown_key IN ('', ?)"
        task = self.task(key)
        rows = self._db.column(f"{query} ORDER BY clock, commit_id, seq", key, task.untrusted if task else "")
        stored = (msgspec.msgpack.decode(data) for data in rows)
        return [event for fields in stored if fields["kind"] in kinds and (event := codec.decode(fields))]

    def open_targets(self) -> list[str]:
        return self._db.column("SELECT DISTINCT target FROM tasks WHERE open = 1")

    def record_trailers(self, place: str, trailers: Collection[tuple[str, str]], *, replacing: bool) -> None:
        """`place` is a ref, and each trailer a task's id and the commit that names it."""
        if replacing:
            self._db.query("DELETE FROM trailers WHERE place = ?", place)
        self._db.many("INSERT OR IGNORE INTO trailers VALUES (?, ?, ?)", ((*row, place) for row in trailers))

    def commits_naming(self, place: str, id: str) -> list[str]:
        return self._db.column("SELECT commit_id FROM trailers WHERE place = ? AND id = ?", place, id)

    def named_in_trailers(self, places: Collection[str]) -> list[tuple[Task, str]]:
        """Open tasks whose id is in a `Grind-Task` trailer on one of these refs, each with that commit."""
        query = (
            "SELECT data, commit_id FROM trailers CROSS JOIN tasks USING (id) WHERE place = ? AND open = 1"
        )
        return [
            (decode_task(data), commit) for place in places for data, commit in self._db.query(query, place)
        ]

    def finished_with_marks(self, marks: Collection[str]) -> list[Task]:
        condition = "NOT open AND mark IN (SELECT value FROM json_each(?)) ORDER BY position"
        return self._tasks(condition, as_json(marks))

    def has_finished_entry_in(self, path: str) -> bool:
        latest = self._tasks("NOT open AND mark != '' ORDER BY position DESC LIMIT 1000")
        return any(task.definition.source and task.definition.source.path == path for task in latest)

    def known_keys(self, keys: Collection[str]) -> set[str]:
        query = "SELECT key FROM tasks WHERE key IN (SELECT value FROM json_each(?))"
        return set(self._db.column(query, as_json(keys)))

    def history(self, key: str) -> list[HistoryItem]:
        rows = self._db.query(
            "SELECT data, author, status FROM events WHERE key = ? ORDER BY clock, commit_id, seq", key
        )
        return [HistoryItem(msgspec.msgpack.decode(data), author, status) for data, author, status in rows]

    def has_passed(self, content: str, command: str) -> bool:
        return bool(
            self._db.query("SELECT 1 FROM passes WHERE content = ? AND command = ?", content, command)
        )

    def damaged(self) -> dict[str, str]:
        return dict(self._db.query("SELECT id, problem FROM commits WHERE problem != ''"))

    def signers(self) -> list[Signer]:
        return [Signer(*row) for row in self._db.query("SELECT * FROM signers ORDER BY 1")]

    def tips(self) -> dict[str, str]:
        """The log refs as they were when the index was last brought up to date."""
        tips: dict[str, str] = msgspec.msgpack.decode(self._db.get("tips") or encode({}))
        return tips

    def heads(self) -> dict[str, int]:
        """The newest commits with nothing damaged or untrusted below them, and their clocks."""
        return dict(self._db.query("SELECT id, clock FROM commits WHERE head ORDER BY clock"))

    def is_clean(self, commit: str) -> bool:
        return bool(self._db.value("SELECT clean FROM commits WHERE id = ?", commit))

    def landings(self, after: int) -> tuple[list[Task], int]:
        """The completed tasks whose rows were written since `after`, and the number to ask with next time."""
        tasks = self._tasks("NOT open AND rowid > ?", after)
        return [task for task in tasks if task.landing], self._db.value("SELECT max(rowid) FROM tasks") or 0

    def latest_clock(self, commits: Collection[str], keys: Collection[str]) -> int:
        """Of these commits and these tasks' events, which may lie in a log that cannot be a parent."""
        of_commits = (self._db.value("SELECT clock FROM commits WHERE id = ?", id) for id in commits)
        query = "SELECT clock FROM events WHERE key = ? AND status = 'applied' ORDER BY clock DESC LIMIT 1"
        return max(filter(None, (*of_commits, *(self._db.value(query, key) for key in keys))), default=0)

    def unreadable_tasks(self) -> int:
        """Those that a newer version created."""
        return int(self._db.value("SELECT count(*) FROM meta WHERE name > 'newer ' AND name < 'newer!'"))

    def catch_up(
        self,
        tips: Mapping[str, str],
        read: Callable[[str], "StateCommit"],
        trusts: Callable[[str], bool],
        reaches: Callable[[Collection[str], Collection[str]], bool],
    ) -> None:
        with self._db.transaction():
            commits = self._walk(tips.values(), read)
            reached = {*tips.values(), *(parent for commit in commits.values() for parent in commit.parents)}
            # A log that was rewound or removed, or a change of trust, takes events away: start again.
            left = set(self.tips().values()) - reached
            if (
                (left and not reaches(tips.values(), left))
                or self.trust_changed(trusts)
                or self.has_regained(read)
            ):
                self._db.clear()
                self.watched_changed = True
                commits = self._walk(tips.values(), read)
            new: dict[str, list[Logged]] = defaultdict(list)
            for id, commit in commits.items():
                self._add_commit(id, commit, trusts, new)
            for key, events in new.items():
                self._add_events(key, events)
            self._board.update(new)
            self._db.set("tips", encode(tips))

    def has_regained(self, read: Callable[[str], "StateCommit"]) -> bool:
        """Whether a commit that was missing is there now."""
        return any(
            read(id).problem != MISSING for id, problem in self.damaged().items() if problem == MISSING
        )

    def trust_changed(self, trusts: Callable[[str], bool]) -> bool:
        return any(trusts(signer.fingerprint) != signer.trusted for signer in self.signers())

    def _walk(self, tips: Collection[str], read: Callable[[str], "StateCommit"]) -> dict[str, "StateCommit"]:
        """The commits that the index lacks, parents first."""
        ordered: dict[str, StateCommit] = {}
        opened: dict[str, StateCommit] = {}
        stack = sorted(tips)
        while stack:
            id = stack.pop()
            if id in opened:
                ordered[id] = opened.pop(id)
            elif id not in ordered and not self._db.query("SELECT 1 FROM commits WHERE id = ?", id):
                opened[id] = read(id)
                stack += (id, *opened[id].parents)
        return ordered

    def _add_commit(
        self, id: str, commit: "StateCommit", trusts: Callable[[str], bool], new: dict[str, list[Logged]]
    ) -> None:
        payload = commit.payload or {}
        clock, events = payload.get("clock"), payload.get("events")
        if commit.problem or type(clock) is not int or not 0 < clock < _MAX_CLOCK or not _are_events(events):
            problem = commit.problem or "is not a list of events"
            self._db.query("INSERT INTO commits VALUES (?, 0, 0, 0, ?)", id, problem)
            return
        signer = fingerprint(commit.public_key)
        trusted = trusts(signer)
        clock = clock if trusted else min(clock, _MAX_STRANGERS_CLOCK)
        name = f"{commit.author} on {str(payload.get('host', '?'))[:100]}"
        self._db.query(
            "INSERT OR IGNORE INTO signers VALUES (?, ?, ?, ?)", signer, commit.public_key, name, trusted
        )
        clean = trusted and all(
            self._db.value("SELECT clean FROM commits WHERE id = ?", p) for p in commit.parents
        )
        self._db.query("INSERT INTO commits VALUES (?, ?, ?, ?, '')", id, clock, clean, clean)
        if clean:
            self._db.many(
                "UPDATE commits SET head = 0 WHERE id = ?", ((parent,) for parent in commit.parents)
            )
        for seq, fields in enumerate(payload["events"]):
            key = fields.get("task", "")
            stored = fields if payload["v"] == codec.FORMAT_VERSION else {**fields, "format": payload["v"]}
            logged = Logged(Position(clock, id, seq), codec.decode(stored), "" if trusted else signer)
            try:
                data = encode(stored)
            except (TypeError, ValueError, RecursionError):
                data = encode(_UNREADABLE)
            row = (key, clock, id, seq, logged.unknown_key, commit.author, data)
            self._db.query("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, 'applied', ?)", *row)
            if key:
                new[key].append(logged)
            if isinstance(logged.event, Verified) and trusted:
                result = logged.event.verification
                if result.passed and not result.reported:
                    self._db.query(
                        "INSERT OR IGNORE INTO passes VALUES (?, ?)",
                        result.batch or result.content,
                        result.command,
                    )

    def _add_events(self, key: str, events: list[Logged]) -> None:
        events.sort(key=lambda logged: logged.position)
        before = self.task(key)
        first = events[0].position
        from_first = "SELECT count(*) FROM events WHERE key = ? AND (clock, commit_id, seq) >= (?, ?, ?)"
        if (
            before
            and not before.untrusted
            and not any(x.unknown_key or isinstance(x.event, Created) for x in events)
            and (self._db.value(from_first, key, first.clock, first.commit, first.index) == len(events))
        ):
            task: Task | None = before
            statuses: dict[Position, Status] = {}
            for logged in events:
                task, statuses[logged.position] = advance(task, logged)
            statuses = {position: status for position, status in statuses.items() if status != "applied"}
        else:
            known = {logged.position: logged for logged in events}
            rows = self._db.query(
                "SELECT clock, commit_id, seq, data, unknown_key FROM events WHERE key = ?", key
            )
            history = [
                known.get(Position(*row[:3]))
                or Logged(Position(*row[:3]), codec.decode(msgspec.msgpack.decode(row[3])), row[4])
                for row in rows
            ]
            task, statuses = fold(history)
        self._db.many(
            "UPDATE events SET status = ?1 WHERE key = ?2 AND clock = ?3 AND commit_id = ?4 AND seq = ?5 AND status != ?1",
            ((status, key, at.clock, at.commit, at.index) for at, status in statuses.items()),
        )
        if task is None:
            if any(logged.event is None for logged in events):
                self._db.set(f"newer {key}", "")
            return
        if before is None:
            self._db.query("DELETE FROM meta WHERE name = ?", f"newer {key}")
        position = "(SELECT min(clock) FROM events WHERE key = ?1)"
        self._db.query(
            f"REPLACE INTO tasks VALUES (?1, ?2, ?3, ?4, ?5, {position}, ?6)",
            key,
            task.id,
            task.is_open,
            mark(task.definition.source),
            task.target,
            encode(task),
        )
        if task.branch or (before and before.branch):
            self._db.query("DELETE FROM watched WHERE key = ?", key)
            if task.branch and task.is_open:
                self._db.query("INSERT INTO watched VALUES (?, ?, ?)", key, task.branch, task.target)
            self.watched_changed = True
        if not before or task.usage != before.usage:
            self._db.query("DELETE FROM spending WHERE key = ?", key)
            if task.usage != Usage():
                self._db.query("INSERT INTO spending VALUES (?, ?, ?, ?, ?)", key, *astuple(task.usage))
        if task.definition.source and self._affects_blocks(before, task):
            self._db.set("queue", None)  # Which block is which task has to be worked out again.

    def _affects_blocks(self, before: Task | None, task: Task) -> bool:
        if before is None:  # An entry that enters the log as it stands is still the same task.
            entry = self._board.entry(task.key)
            return not (task.is_open and entry and mark(entry.source) == mark(task.definition.source))
        return not (before.is_open and task.is_open and before.definition.source == task.definition.source)

    def _tasks(self, condition: str, *values: object) -> list[Task]:
        return [
            decode_task(data)
            for data in self._db.column(f"SELECT data FROM tasks WHERE {condition}", *values)
        ]


def _are_events(events: object) -> bool:
    return isinstance(events, list) and all(
        isinstance(fields, dict) and isinstance(fields.get("kind"), str) and is_key(fields.get("task", "0"))
        for fields in events
    )


def is_key(key: object) -> bool:
    """Keys go into ref names."""
    return isinstance(key, str) and len(key) <= 64 and key.isascii() and key.isalnum()
