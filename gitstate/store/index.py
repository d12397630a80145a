"""Queries on the index, which caches what all the logs fold to."""

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from gitstate.model.events import Event
from gitstate.model.task import Task
from gitstate.store import codec
from gitstate.store.board import as_json, decode_task, encode
from gitstate.store.database import Database
from gitstate.store.formats import MISSING, StateCommit

if TYPE_CHECKING:
    from gitstate.model.fold import Status


class HistoryItem(NamedTuple):
    """One event in a task's history, with its author and whether the fold applied it."""

    fields: dict[str, Any]
    author: str
    status: "Status"


class Signer(NamedTuple):
    """A key that has signed commits in the log, and whether it is trusted."""

    fingerprint: str
    public_key: bytes
    name: str
    trusted: bool


class Index:
    """Answers questions about logged tasks and their events from the database, without replaying the logs."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def task(self, key: str) -> Task | None:
        return next(iter(self._tasks("key = ?", key)), None)

    def tasks_with_id(self, id: str) -> list[Task]:
        return self._tasks("id = ? ORDER BY position DESC", id)

    def with_lessons(self, limit: int) -> list[Task]:
        """The landed tasks that have left some, latest first."""
        query = "SELECT data FROM lessons CROSS JOIN tasks USING (key) ORDER BY landed_at DESC, position DESC"
        return [decode_task(data) for data in self._db.column(f"{query} LIMIT ?", limit)]

    def open_entries(self) -> list[Task]:
        """The open tasks that come from queue files."""
        return self._tasks("open AND mark != '' AND mark NOT GLOB 'issue:*' ORDER BY id")

    def open_issues(self) -> list[Task]:
        return self._tasks("open AND mark != '' AND mark GLOB 'issue:*' ORDER BY id")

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
        """Notes which commits name which tasks.

        `place` is a ref, and each trailer a task's id and the commit that names it.
        """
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

    def finished_with_marks(self, marks: Collection[str]) -> dict[str, Task]:
        """The latest finished task whose entry has ever had each of these marks."""
        query = (
            "SELECT marks.mark, data FROM json_each(?) CROSS JOIN marks ON marks.mark = value"
            " CROSS JOIN tasks ON tasks.key = marks.key WHERE NOT open ORDER BY position"
        )
        return {mark: decode_task(data) for mark, data in self._db.query(query, as_json(marks))}

    def has_open_entries(self) -> bool:
        return bool(
            self._db.query(
                "SELECT 1 FROM tasks INDEXED BY tasks_open_entries WHERE open AND mark != '' LIMIT 1"
            )
        )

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
        """The highest logical clock of these commits and of these tasks' events.

        The events may lie in a log that cannot be a parent.
        """
        of_commits = (self._db.value("SELECT clock FROM commits WHERE id = ?", id) for id in commits)
        query = "SELECT clock FROM events WHERE key = ? AND status = 'applied' ORDER BY clock DESC LIMIT 1"
        return max(filter(None, (*of_commits, *(self._db.value(query, key) for key in keys))), default=0)

    def unreadable_tasks(self) -> int:
        """How many tasks a newer version created, in a form that this one cannot read."""
        return int(self._db.value("SELECT count(*) FROM meta WHERE name > 'newer ' AND name < 'newer!'"))

    def has_regained(self, read: Callable[[str], StateCommit]) -> bool:
        """Whether a commit that was missing is there now."""
        return any(
            read(id).problem != MISSING for id, problem in self.damaged().items() if problem == MISSING
        )

    def trust_changed(self, trusts: Callable[[str], bool]) -> bool:
        return any(trusts(signer.fingerprint) != signer.trusted for signer in self.signers())

    def _tasks(self, condition: str, *values: object) -> list[Task]:
        return [
            decode_task(data)
            for data in self._db.column(f"SELECT data FROM tasks WHERE {condition}", *values)
        ]
