"""Who is working on what. A lease is a commit on a lock ref, taken by compare-and-swap."""

import fcntl
import os
import time
from collections.abc import Iterator

import msgspec

from gitstate.git.batch import RefUpdate
from gitstate.store import refs
from gitstate.store.store import Store


class Lease(msgspec.Struct, frozen=True):
    holder: str
    writer: str
    pid: int
    process: str
    """Names a file that the holder keeps locked for as long as it lives. Unlike a pid, it is never reused."""
    nonce: str
    heartbeat: int
    slot: int = 0


class Leases:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._folder = store.folder / "processes"
        self._process = os.urandom(8).hex()
        self._descriptor: int | None = None
        self.held: dict[str, str] = {}

    def close(self) -> None:
        try:
            self.release(*self.held)
        finally:
            if self._descriptor is not None:
                (self._folder / self._process).unlink(missing_ok=True)
                os.close(self._descriptor)

    def holder(self, ref: str) -> Lease | None:
        """The live lease on a ref, as of the store's last refresh."""
        id = self._store.refs.get(ref)
        return self._live(id) if id else None

    def live(self, prefix: str) -> Iterator[tuple[str, Lease]]:
        for ref in sorted(self._store.refs):
            if ref.startswith(prefix) and (lease := self.holder(ref)):
                yield ref.removeprefix(prefix), lease

    def acquire(self, ref: str, holder: str, slot: int = 0) -> bool:
        with self._store.locked():
            old = self._store.repository.resolve(ref)
            if old and self._live(old):
                return False
            self._show_life()
            lease = Lease(
                holder,
                self._store.writer,
                os.getpid(),
                self._process,
                os.urandom(8).hex(),
                int(time.time()),
                slot,
            )
            new = self._store.objects.write(
                f"lease: {holder}", {"lease": msgspec.to_builtins(lease)}, [old] if old else []
            )
            try:
                self._store.move([RefUpdate(ref, old, new)])
            except refs.RefMoved:
                return False
            self.held[ref] = new
            return True

    def release(self, *names: str) -> None:
        with self._store.locked():
            if updates := self.removals(*names):
                self._store.move(updates)
            for name in names:
                self.held.pop(name, None)

    def removals(self, *names: str) -> list[RefUpdate]:
        """Releases, to go in another transaction."""
        ours = (name for name in names if name in self.held)
        return [
            RefUpdate(name, self.held[name], "")
            for name in ours
            if self._store.repository.resolve(name) == self.held[name]
        ]

    def clear_dead(self) -> None:
        with self._store.locked():
            locks = self._store.repository.refs(refs.TASK_LOCKS, refs.SLOT_LOCKS)
            if dead := [RefUpdate(ref, id, "") for ref, id in locks.items() if not self._live(id)]:
                self._store.move(dead)
            for path in self._folder.glob("*"):
                if not self._is_alive(path.name):
                    path.unlink(missing_ok=True)

    def _live(self, id: str) -> Lease | None:
        try:
            lease = msgspec.convert((self._store.objects.read(id).payload or {}).get("lease"), Lease)
        except msgspec.ValidationError:
            return None
        return lease if lease.process.isalnum() and self._is_alive(lease.process) else None

    def _show_life(self) -> None:
        if self._descriptor is None:
            self._folder.mkdir(exist_ok=True)
            self._descriptor = os.open(self._folder / self._process, os.O_CREAT | os.O_RDWR, 0o644)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)

    def _is_alive(self, process: str) -> bool:
        try:
            with open(self._folder / process, "rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:
            pass
        return False
