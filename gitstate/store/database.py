"""The SQLite file behind the index. It is only a cache: when in doubt, it is thrown away."""

import os
import sqlite3
import threading
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gitstate import __version__
from gitstate.store.network_disks import is_on_network_disk

_TABLES = {
    "meta": "(name TEXT PRIMARY KEY, value) WITHOUT ROWID",
    "signers": "(fingerprint TEXT PRIMARY KEY, public_key BLOB, name TEXT, trusted INT) WITHOUT ROWID",
    "commits": "(id TEXT PRIMARY KEY, clock INT, clean INT, head INT, problem TEXT) WITHOUT ROWID",
    "events": "(key TEXT, clock INT, commit_id TEXT, seq INT, unknown_key TEXT, author TEXT, status TEXT,"
    " data BLOB, PRIMARY KEY (key, clock, commit_id, seq)) WITHOUT ROWID",
    "passes": "(content TEXT, command TEXT, PRIMARY KEY (content, command)) WITHOUT ROWID",
    "tasks": "(key TEXT PRIMARY KEY, id TEXT, open INT, mark TEXT, target TEXT, position INT, data BLOB)",
    "trailers": "(id TEXT, commit_id TEXT, place TEXT, PRIMARY KEY (place, id, commit_id)) WITHOUT ROWID",
    "spending": "(key TEXT PRIMARY KEY, input_tokens, cached_tokens, output_tokens, cost_usd) WITHOUT ROWID",
    "closed": "(key TEXT PRIMARY KEY) WITHOUT ROWID",
    "lessons": "(key TEXT PRIMARY KEY, landed_at INT) WITHOUT ROWID",
    "watched": "(key TEXT PRIMARY KEY, branch TEXT, target TEXT) WITHOUT ROWID",
    "entries": "(key TEXT PRIMARY KEY, id TEXT, position INT, mark TEXT, data BLOB, edits BLOB,"
    " sightings BLOB)",
    "marks": "(mark TEXT, key TEXT, PRIMARY KEY (mark, key)) WITHOUT ROWID",
    "board": "(key TEXT PRIMARY KEY, id TEXT, state TEXT, open INT, holds INT, started INT, needs_person INT,"
    " rank INT, folder TEXT, position INT, hold TEXT, labels TEXT, tags TEXT, data BLOB)",
    "dependencies": "(key TEXT, blocker TEXT, PRIMARY KEY (key, blocker)) WITHOUT ROWID",
}
_INDEXES = (
    "commits_head ON commits (clock) WHERE head",
    "commits_damaged ON commits (id) WHERE problem != ''",
    "tasks_id ON tasks (id, open)",
    "tasks_target ON tasks (open, target)",
    "entries_edited ON entries (key) WHERE edits IS NOT NULL",
    "tasks_open_entries ON tasks (id) WHERE open AND mark != ''",
    "board_id ON board (id)",
    "board_order ON board (open DESC, rank, folder, position, key)",
    "board_state ON board (state, hold)",
    "board_started ON board (key) WHERE started",
    "board_needs_person ON board (rank) WHERE needs_person",
    "dependencies_blocker ON dependencies (blocker)",
)
# Other versions and other tables never share a file, so an upgrade during a run disturbs nothing.
FILE_NAME = f"index-{__version__}-{zlib.crc32(repr((_TABLES, _INDEXES)).encode()):08x}.sqlite"


class Database:
    """A connection to the index's SQLite file, which threads may share.

    Where the repository cannot be written to, the database is kept in memory.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self._lock = threading.RLock()
        try:
            folder.mkdir(exist_ok=True)
            # A write-ahead log needs shared memory, and locks between hosts cannot be relied on.
            own = self.path.with_suffix(f".{zlib.crc32(os.fsencode(os.uname().nodename)):08x}.sqlite")
            journal = "WAL"
            if own.exists() or is_on_network_disk(folder):
                self.path, journal = own, "DELETE"
            try:
                self._connection = _connect(self.path, journal)
            except sqlite3.DatabaseError as error:
                if isinstance(error, sqlite3.OperationalError):
                    raise
                self.discard()
                self._connection = _connect(self.path, journal)
        except (OSError, sqlite3.OperationalError):  # A repository that we cannot write to can still be read.
            self._connection = _connect(":memory:", "MEMORY")

    def close(self) -> None:
        self._connection.close()

    def discard(self) -> None:
        for suffix in ("", "-wal", "-shm", "-journal"):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)

    def query(self, sql: str, *values: object) -> list[Any]:
        with self._lock:
            return self._connection.execute(sql, values).fetchall()

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.query(sql, *values)]

    def value(self, sql: str, *values: object) -> Any:
        return next(iter(self.column(sql, *values)), None)

    def many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self._lock:
            self._connection.executemany(sql, rows)

    def get(self, name: str) -> Any:
        return self.value("SELECT value FROM meta WHERE name = ?", name)

    def set(self, name: str, value: str | bytes | None) -> None:
        self.query("REPLACE INTO meta VALUES (?, ?)", name, value)

    def clear(self) -> None:
        for table in _TABLES:
            self.query(f"DELETE FROM {table}")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock, self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield


def _connect(path: Path | str, journal: str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=600, isolation_level=None, check_same_thread=False)
    try:
        connection.execute("PRAGMA synchronous = NORMAL")
        if not connection.execute("PRAGMA user_version").fetchone()[0]:
            with suppress(sqlite3.OperationalError):  # Another process is making the same change.
                connection.execute(f"PRAGMA journal_mode = {journal}")
            tables = "".join(f"CREATE TABLE IF NOT EXISTS {name} {shape};" for name, shape in _TABLES.items())
            indexes = "".join(f"CREATE INDEX IF NOT EXISTS {index};" for index in _INDEXES)
            connection.executescript(f"BEGIN IMMEDIATE; {tables} {indexes} PRAGMA user_version = 1; COMMIT;")
    except sqlite3.Error:
        connection.close()
        raise
    return connection
