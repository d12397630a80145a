"""The one way to read and write state."""

import fcntl
import os
import sqlite3
import sys
import threading
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gitstate.errors import GrindError
from gitstate.files import state_folder, write_atomically
from gitstate.git.batch import RefUpdate
from gitstate.git.repository import Repository
from gitstate.model.events import Event
from gitstate.model.task import Task
from gitstate.store import codec, refs
from gitstate.store.board import Board
from gitstate.store.database import Database
from gitstate.store.index import Index
from gitstate.store.keys import Keyring, public_keys_in
from gitstate.store.permits import Permits
from gitstate.store.spent import SpentObjects

if TYPE_CHECKING:
    from gitstate.model.redaction import Redactor
    from gitstate.store.objects import Objects

TRACKED_SIGNERS = ".grind/allowed_signers"


class Store:
    """One clone's state: its refs, the index of their logs, and the lock that its writers take turns by."""

    def __init__(self, repository: Repository, target: Callable[[], str], key_file: str = "") -> None:
        self.repository = repository
        self.folder = repository.common_dir / "grind"
        self.database = Database(self.folder)
        self.board = Board(self.database)
        self.index = Index(self.database)
        self.permits = Permits(self.folder)
        self.refs: dict[str, str] = {}
        """Our refs, local and fetched, as of the last refresh."""
        self.has_written = False
        self.progress: Callable[[int, int], None] | None = None
        """Is told how the reading of a long log goes."""
        self._target = target
        self._key_file = key_file
        self._trusted: dict[str, bool] = {}
        self._thread_lock = threading.RLock()
        self._depth = 0
        self._has_listed = False

    def close(self) -> None:
        self.database.close()
        if "objects" in self.__dict__:
            self.objects.close()

    @cached_property
    def state_folder(self) -> Path:
        """The user's. Importing what finds it would add a tenth to a read, so the index remembers it."""
        circumstances = sys.platform, os.getuid(), os.environ.get("HOME"), os.environ.get("XDG_STATE_HOME")
        name = f"state folder {circumstances!a}"
        if (known := self.database.get(name)) and b"/Application Support/" not in known:  # That one moves.
            return Path(os.fsdecode(known))
        with suppress(sqlite3.OperationalError):  # As on a full disk.
            self.database.set(name, bytes(state_folder()))
        return state_folder()

    @cached_property
    def keyring(self) -> Keyring:
        return Keyring(self.state_folder, self._key_file)

    @cached_property
    def objects(self) -> "Objects":
        from gitstate.store.objects import Objects  # Dulwich takes longer to import than a cached read takes.

        return Objects(self.repository, self.keyring)

    @cached_property
    def redact(self) -> "Redactor":
        from gitstate.model.redaction import Redactor

        return Redactor(self.repository.environ)

    @cached_property
    def writer(self) -> str:
        """Names this clone's log."""
        path = self.folder / "writer"
        if not path.exists():
            write_atomically(path, os.urandom(8).hex().encode(), mode=0o644, keep_existing=True)
        return path.read_text().strip()

    @cached_property
    def place(self) -> str:
        """Tells this clone from a copy of it, which has the same log."""
        facts = self.folder.stat()
        where = f"{os.uname().nodename} {self.folder} {facts.st_ino}".encode(errors="surrogateescape")
        return f"{self.writer}-{zlib.crc32(where):08x}"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps out this clone's other writers. The kernel lets go of it when its holder dies."""
        with self._thread_lock:
            descriptor = None if self._depth else os.open(self.repository.common_dir, os.O_RDONLY)
            self._depth += 1
            try:
                if descriptor is not None:
                    fcntl.flock(descriptor, fcntl.LOCK_EX)
                yield
            finally:
                self._depth -= 1
                if descriptor is not None:
                    os.close(descriptor)

    def trusts(self, fingerprint: str) -> bool:
        if fingerprint not in self._trusted:
            self._trusted[fingerprint] = (
                fingerprint in self.keyring.trusted()
                or fingerprint
                in public_keys_in(self.repository.read_file(f"refs/heads/{self._target()}", TRACKED_SIGNERS))
            )
        return self._trusted[fingerprint]

    def refresh(self, *, check_all: bool = False) -> None:
        """Takes in whatever moved the refs, plain git included.

        `check_all` takes no writer's word for a signature.
        """
        with self._thread_lock:
            self._trusted.clear()
            # The first listing may have been started before this process looked at the index.
            known = self.index.tips() if self._has_listed else None
            self.refs, self._has_listed = self.repository.refs(*refs.STATE), True
            if self._exposed_work():
                with suppress(GrindError), self.locked():  # A repository that we may not write is still read.
                    self._withdraw_work()
            if self._is_indexed():
                return
            with self.locked():
                if self.index.tips() != known:  # A writer may have got in between.
                    self.refs = self.repository.refs(*refs.STATE)
                self.catch_up(refs.log_tips(self.refs), check_all=check_all)

    def task(self, key: str) -> Task:
        task = self.index.task(key)
        if task is None:
            raise GrindError(f"the log no longer has the task with the key {key}; were refs/grind/* removed?")
        return task

    def as_stored(self, events: Sequence[Event]) -> list[Event]:
        """The events as the log would hold them: redacted and bounded."""
        stored = []
        for event in events:
            if (clean := codec.decode(codec.encode(event, self.redact))) is None:
                raise GrindError(f"this {event.kind} event has a value that cannot be stored")
            stored.append(clean)
        return stored

    @property
    def spent(self) -> SpentObjects:
        return SpentObjects(self.repository, self.folder)

    def move(self, updates: Sequence[RefUpdate]) -> None:
        with self.locked():
            refs.move(self.repository, updates)
            self.has_written = True
            self.spent.add(old for _, old, new in updates if old and not new)
            # A new dictionary, since other threads may be reading the old one.
            moved = self.refs | {name: new for name, _, new in updates}
            self.refs = {name: id for name, id in moved.items() if id}

    def _exposed_work(self) -> list[str]:
        """The refs that a push of `refs/grind/*` would carry, apart from copies that a remote has already."""
        listed = self.refs
        return [
            ref
            for ref, id in listed.items()
            if ref.startswith(refs.WORK)
            and not (
                refs.PRIVATE_WORK + refs.work_key(ref) in listed
                and any(listed[copy] == id for copy in refs.fetched_copies(listed, ref))
            )
        ]

    def _withdraw_work(self) -> None:
        """Format 1 kept all saved work under `refs/grind/`, unscreened and on any commit."""
        self.refs, updates = self.repository.refs(*refs.STATE), []
        for ref in self._exposed_work():
            id, private = self.refs[ref], refs.PRIVATE_WORK + refs.work_key(ref)
            updates.append(RefUpdate(ref, id, ""))
            if private not in self.refs or "copy_of" not in (self.objects.read(id).payload or {}):
                updates.append(RefUpdate(private, self.refs.get(private, ""), id))
        if updates:
            self.move(updates)

    def _is_indexed(self) -> bool:
        index = self.index
        if refs.log_tips(self.refs) != index.tips() or index.trust_changed(self.trusts):
            return False
        return not index.has_regained(lambda id: self.objects.read(id))  # So dulwich loads only if needed.

    def catch_up(self, tips: Mapping[str, str], *, check_all: bool = False) -> None:
        from gitstate.store.ingest import Ingest

        ingest = Ingest(self.database, self.index, self.board, self.objects, self.trusts)
        ingest.catch_up(tips, self.repository.reaches, self.progress, check_all=check_all)
        if ingest.watched_changed:
            # The git hooks read this, so that a commit that concerns no task starts no Python.
            lines = "".join(f"refs/heads/{branch}\n" for branch in self.index.watched())
            with suppress(OSError):
                write_atomically(self.folder / "watched", lines.encode(), mode=0o644)
