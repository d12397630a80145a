"""Bringing the index up to date with the logs. Only the tasks that new commits touch are folded again."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import astuple

from gitstate.model.events import Created, Verified
from gitstate.model.fold import Logged, Position, Status, advance, fold
from gitstate.model.task import Task
from gitstate.model.usage import Usage
from gitstate.store import codec
from gitstate.store.board import Board, encode, mark
from gitstate.store.database import Database
from gitstate.store.formats import StateCommit
from gitstate.store.index import Index
from gitstate.store.keys import fingerprint
from gitstate.store.objects import Objects
from gitstate.store.older_readers import unwrapped

Progress = Callable[[int, int], None]
"""Is told how much is done, out of about how much; and (0, 0) at the end."""

_MAX_CLOCK = 2**62
_MAX_STRANGERS_CLOCK = 2**40  # So that there is always room to write after one.
_REPORT_EVERY = 1000


class _Arrival(NamedTuple):
    logged: Logged
    author: str
    fields: dict[str, Any]


class Ingest:
    """One update of the index from the logs.

    Rows are gathered and written together, which a first index needs in order to be quick.
    """

    def __init__(
        self, database: Database, index: Index, board: Board, objects: Objects, trusts: Callable[[str], bool]
    ) -> None:
        self._db, self._index, self._board = database, index, board
        self._objects, self._trusts = objects, trusts
        self._rows: dict[str, list[tuple[object, ...]]] = defaultdict(list)
        self._clean: dict[str, bool] = {}
        self._signers: dict[bytes, str] = {}
        self._named: set[str] = set()
        self.watched_changed = False

    def catch_up(
        self,
        tips: Mapping[str, str],
        reaches: Callable[[Collection[str], Collection[str]], bool],
        progress: Progress | None,
        *,
        check_all: bool,
    ) -> None:
        index = self._index
        with self._db.transaction():
            before = index.tips()
            commits = self._walk(tips.values(), not before, progress, check_all)
            reached = {*tips.values(), *(parent for commit in commits.values() for parent in commit.parents)}
            # A log that was rewound or removed, or a change of trust, takes events away: start again.
            left = set(before.values()) - reached
            is_rewound = bool(left) and not reaches(tips.values(), left)
            if is_rewound or index.trust_changed(self._trusts) or index.has_regained(self._objects.read):
                self._db.clear()
                before, self.watched_changed = {}, True
                commits = self._walk(tips.values(), True, progress, check_all)
            arrivals: dict[str, list[_Arrival]] = defaultdict(list)
            covered: set[str] = set()
            for id, commit in commits.items():
                self._add_commit(id, commit, arrivals)
                covered.update(commit.parents if self._clean[id] else ())
            for number, (key, events) in enumerate(arrivals.items()):
                self._add_events(key, events, is_first=not before)
                if progress and len(commits) >= _REPORT_EVERY and not number % _REPORT_EVERY:
                    progress(len(arrivals) + number, 2 * len(arrivals))
            self._rows["commits"] = [
                (*row[:3], row[2] and row[0] not in covered, row[3]) for row in self._rows["commits"]
            ]
            for table, rows in self._rows.items():
                if rows:
                    self._db.many(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
            self._db.many(
                "UPDATE commits SET head = 0 WHERE id = ?", ((id,) for id in covered - commits.keys())
            )
            self._board.update(arrivals.keys() - {""})
            self._db.set("tips", encode(tips))
        if progress and len(commits) >= _REPORT_EVERY:
            progress(0, 0)

    def _walk(
        self, tips: Collection[str], is_empty: bool, progress: Progress | None, check_all: bool
    ) -> dict[str, StateCommit]:
        """The commits that the index lacks, parents first."""
        ordered: dict[str, StateCommit] = {}
        opened: dict[str, StateCommit] = {}
        vouched: set[str] = set()
        stack, expected = sorted(tips), 0
        while stack:
            id = stack.pop()
            if id in opened:
                ordered[id] = opened.pop(id)
            elif id not in ordered and (
                is_empty or not self._db.query("SELECT 1 FROM commits WHERE id = ?", id)
            ):
                commit = opened[id] = self._objects.read(id, is_vouched=id in vouched)
                stack += (id, *commit.parents)
                payload = commit.payload or {}
                # Its writer has checked every signature below it, and the hashes pin those commits.
                if payload.get("checked") is True and not check_all and self._trusts(self._signer(commit)):
                    vouched.update(commit.parents)
                if progress and not (count := len(ordered) + len(opened)) % _REPORT_EVERY:
                    clock = payload.get("clock")
                    expected = expected or count + (clock if type(clock) is int else 0)
                    progress(count, 2 * max(expected, count))  # Folding takes about as long again.
        return ordered

    def _signer(self, commit: StateCommit) -> str:
        if commit.public_key not in self._signers:
            self._signers[commit.public_key] = fingerprint(commit.public_key)
        return self._signers[commit.public_key]

    def _add_commit(self, id: str, commit: StateCommit, arrivals: dict[str, list[_Arrival]]) -> None:
        payload = unwrapped(commit.payload or {})
        clock, events = payload.get("clock"), payload.get("events")
        if commit.problem or type(clock) is not int or not 0 < clock < _MAX_CLOCK or not _are_events(events):
            self._clean[id] = False
            self._rows["commits"].append((id, 0, False, commit.problem or "is not a list of events"))
            return
        signer = self._signer(commit)
        trusted = self._trusts(signer)
        if signer not in self._named:
            self._named.add(signer)
            name = f"{commit.author} on {str(payload.get('host', '?'))[:100]}"
            self._db.query(
                "INSERT OR IGNORE INTO signers VALUES (?, ?, ?, ?)", signer, commit.public_key, name, trusted
            )
        clock = clock if trusted else min(clock, _MAX_STRANGERS_CLOCK)
        clean = self._clean[id] = trusted and all(map(self._is_clean, commit.parents))
        self._rows["commits"].append((id, clock, clean, ""))
        for seq, fields in enumerate(payload["events"]):
            stored = fields if payload["v"] in codec.READABLE_VERSIONS else {**fields, "format": payload["v"]}
            event = codec.decode(stored)
            logged = Logged(Position(clock, id, seq), event, "" if trusted else signer)
            arrivals[fields.get("task", "")].append(_Arrival(logged, commit.author, stored))
            if (
                isinstance(event, Verified)
                and trusted
                and event.verification.passed
                and not event.verification.reported
            ):
                result = event.verification
                self._rows["passes"].append((result.batch or result.content, result.command))

    def _is_clean(self, id: str) -> bool:
        return self._clean[id] if id in self._clean else self._index.is_clean(id)

    def _add_events(self, key: str, arrivals: list[_Arrival], *, is_first: bool) -> None:
        arrivals.sort(key=lambda arrival: arrival.logged.position)
        before = None if is_first or not key else self._index.task(key)
        task, statuses = (
            self._fold(key, before, [arrival.logged for arrival in arrivals], is_first) if key else (None, {})
        )
        for logged, author, fields in arrivals:
            at, status = logged.position, statuses.pop(logged.position, "applied")
            self._rows["events"].append(
                (key, at.clock, at.commit, at.index, logged.unknown_key, author, status, _encoded(fields))
            )
        if statuses:
            place = "key = ?2 AND clock = ?3 AND commit_id = ?4 AND seq = ?5"
            rows = ((status, key, at.clock, at.commit, at.index) for at, status in statuses.items())
            self._db.many(f"UPDATE events SET status = ?1 WHERE {place} AND status != ?1", rows)
        if task:
            self._store(before, task, arrivals[0].logged.position.clock, is_first)
        elif key and any(arrival.logged.event is None for arrival in arrivals):
            self._db.set(f"newer {key}", "")

    def _fold(
        self, key: str, before: Task | None, new: list[Logged], is_first: bool
    ) -> tuple[Task | None, dict[Position, Status]]:
        first = new[0].position
        later = "SELECT 1 FROM events WHERE key = ? AND (clock, commit_id, seq) > (?, ?, ?) LIMIT 1"
        is_plain = not any(logged.unknown_key or isinstance(logged.event, Created) for logged in new)
        if before and not before.untrusted and is_plain and not self._db.query(later, key, *astuple(first)):
            task: Task | None = before
            statuses = {}
            for logged in new:
                task, statuses[logged.position] = advance(task, logged)
            return task, statuses
        query = "SELECT clock, commit_id, seq, data, unknown_key FROM events WHERE key = ?"
        rows = () if is_first else self._db.query(query, key)
        return fold(
            (
                *new,
                *(
                    Logged(Position(*row[:3]), codec.decode(msgspec.msgpack.decode(row[3])), row[4])
                    for row in rows
                ),
            )
        )

    def _store(self, before: Task | None, task: Task, clock: int, is_first: bool) -> None:
        key, source = task.key, task.definition.source
        earliest = None if is_first else self._db.value("SELECT min(clock) FROM events WHERE key = ?", key)
        self._rows["tasks"].append(
            (
                key,
                task.id,
                task.is_open,
                mark(source),
                task.target,
                min(clock, earliest or clock),
                encode(task),
            )
        )
        if before is None and not is_first:
            self._db.query("DELETE FROM meta WHERE name = ?", f"newer {key}")
        if task.branch or (before and before.branch):
            self._db.query("DELETE FROM watched WHERE key = ?", key)
            self._rows["watched"] += [(key, task.branch, task.target)] if task.branch and task.is_open else []
            self.watched_changed = True
        if task.usage != (before.usage if before else Usage()):
            self._db.query("DELETE FROM spending WHERE key = ?", key)
            self._rows["spending"] += [(key, *astuple(task.usage))] if task.usage != Usage() else []
        if before and before.closed_because:
            self._db.query("DELETE FROM closed WHERE key = ?", key)
        if task.closed_because and not task.deleted:
            self._rows["closed"].append((key,))
        if before and before.landing and before.handover.lessons:
            self._db.query("DELETE FROM lessons WHERE key = ?", key)
        if task.landing and task.handover.lessons and not (task.untrusted or task.deleted):
            self._rows["lessons"].append((key, task.landing.at))
        if source and not task.is_open:
            self._rows["marks"] += [(mark(source, digest), key) for digest in {source.digest, *task.texts}]
        if source and self._affects_blocks(before, task):
            self._db.set("queue", None)  # Which block is which task has to be worked out again.

    def _affects_blocks(self, before: Task | None, task: Task) -> bool:
        if before is None:  # An entry that enters the log as it stands is still the same task.
            entry = self._board.entry(task.key) if task.is_open else None
            return not (entry and mark(entry.source) == mark(task.definition.source))
        facts = [(x.is_open, x.definition.source, x.withdrawn_from, x.untrusted) for x in (before, task)]
        return facts[0] != facts[1] or bool(before.target and before.target != task.target)


def _encoded(fields: dict[str, Any]) -> bytes:
    try:
        return encode(fields)
    except (TypeError, ValueError, RecursionError):
        return encode({"kind": ""})


def _are_events(events: object) -> bool:
    return isinstance(events, list) and all(
        isinstance(fields, dict) and isinstance(fields.get("kind"), str) and _is_key(fields.get("task", "0"))
        for fields in events
    )


def _is_key(key: object) -> bool:
    """Keys go into ref names."""
    return isinstance(key, str) and len(key) <= 64 and key.isascii() and key.isalnum()
