"""Who is working on what. A lease is a commit on a lock ref, taken by compare-and-swap."""

import fcntl
import os
import time
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from gitstate.git.batch import RefUpdate
from gitstate.store import refs
from gitstate.store.store import Store

MISSED_HEARTBEATS = 3


class Lease(msgspec.Struct, frozen=True):
    """The record in a lock ref: which process holds a task or slot, and when it last showed life."""

    holder: str
    host: str
    writer: str
    pid: int
    process: str
    """Names a file that the holder keeps locked while it lives. Unlike a pid, it is never reused."""
    nonce: str
    heartbeat: int
    interval: float
    slot: int = 0
    pulse: str = ""
    """The lock whose renewals keep this one alive. A task's own stays still, for a slow push to name."""


class _Sighting(NamedTuple):
    lease: str
    pulse: str
    since: float
    is_beat: bool
    """Whether we saw it change to this, rather than found it so."""


class Leases:
    """Takes, renews and releases this process's leases, and tells whether other holders are still alive."""

    def __init__(self, store: Store, interval: float) -> None:
        self._store = store
        self._interval = interval
        self._folder = store.folder / "processes"
        self.process = os.urandom(8).hex()
        self._descriptor: int | None = None
        self._sightings: dict[str, _Sighting] = {}
        self._excused_at = float("-inf")
        self._read: dict[str, Lease | None] = {}
        self.held: dict[str, str] = {}
        self.pulse = ""

    def close(self) -> None:
        try:
            self.release(*self.held)
        finally:
            if self._descriptor is not None:
                (self._folder / self.process).unlink(missing_ok=True)
                os.close(self._descriptor)

    def holder(self, ref: str) -> Lease | None:
        """The live lease on a lock, here or on a remote, as of the store's last refresh."""
        lease = self.read(self._store.refs.get(ref, ""))
        if lease and self.is_local(lease):
            return lease
        for name in refs.fetched_copies(self._store.refs, ref):
            if (lease := self.read(self._store.refs.get(name, ""))) and self.expires_in(name) > 0:
                return lease
        return None

    def live(self, prefix: str) -> Iterator[tuple[str, Lease]]:
        for ref in sorted({refs.own_name(name) for name in list(self._store.refs)}):
            if ref.startswith(prefix) and (lease := self.holder(ref)):
                yield ref.removeprefix(prefix), lease

    def is_local(self, lease: Lease) -> bool:
        """Whether its holder is a living process with this clone."""
        return lease.process.isalnum() and len(lease.process) < 64 and self._is_alive(lease.process)

    def expires_in(self, fetched_ref: str) -> float:
        """Seconds until a fetched lease has stood still for too long. Only our own monotonic clock counts."""
        watched = self._watch(fetched_ref)
        if watched is None:
            return 0
        sighting, interval = watched
        return (
            max(sighting.since + MISSED_HEARTBEATS * interval, self._excused_at + interval) - time.monotonic()
        )

    def excuse_silence(self) -> None:
        """Gives each holder time for one more heartbeat, since the remote was down and took none."""
        self._excused_at = time.monotonic()

    def is_beating(self, ref: str) -> bool:
        """Whether we have seen a heartbeat of its holder's, and the next is not overdue."""
        watched = filter(None, map(self._watch, refs.fetched_copies(self._store.refs, ref)))
        return any(seen.is_beat and time.monotonic() - seen.since < interval for seen, interval in watched)

    def is_own_leftover(self, lease: Lease) -> bool:
        """Whether it was taken in this very clone, by a process that has ended or has let go of it."""
        if lease.writer != self._store.place:
            return False
        return not self.is_local(lease) or not any(
            (held := self.read(id)) and held.nonce == lease.nonce
            for ref, id in list(self._store.refs.items())
            if ref.startswith(refs.LOCKS)
        )

    def last_heartbeat(self, lease: Lease) -> int:
        """When its holder last showed life. That is by the holder's clock, so it is only for display."""
        pulses = (
            self.read(self._store.refs.get(name, ""))
            for name in refs.fetched_copies(self._store.refs, refs.OWN + lease.pulse)
        )
        beats = [pulse.heartbeat for pulse in pulses if pulse and pulse.process == lease.process]
        return int(time.time()) if self.is_local(lease) else max([lease.heartbeat, *beats])

    def slot_lock(self, number: int | str) -> str:
        return f"{refs.SLOT_LOCKS}{self._store.place}/{number}"

    def slots_here(self) -> list[Lease]:
        """The living holders of this clone's slots."""
        if not any(ref.startswith(refs.SLOT_LOCKS) for ref in list(self._store.refs)):
            return []  # Naming this clone may take a write, which a reader must not need.
        return [lease for _, lease in self.live(refs.SLOT_LOCKS + self._store.place)]

    def acquire(self, ref: str, holder: str, slot: int = 0) -> bool:
        """Takes a lease, and says whether that worked.

        Within this clone. Where the queue is shared, the remote has to agree as well.
        """
        with self._store.locked():
            old = self._store.repository.resolve(ref)
            if (lease := self.read(old)) and self.is_local(lease):
                return False
            self._lock_process_file()
            if ref.startswith(refs.SLOT_LOCKS) and refs.OWN + self.pulse not in self.held:
                self.pulse = ref.removeprefix(refs.OWN)
            nonce, host = os.urandom(8).hex(), os.uname().nodename
            lease = Lease(
                holder,
                host,
                self._store.place,
                os.getpid(),
                self.process,
                nonce,
                0,
                self._interval,
                slot,
                self.pulse,
            )
            try:
                self._write(ref, old, lease)
            except refs.RefMoved:
                return False
            return True

    def renew(self, ref: str) -> None:
        with self._store.locked():
            if lease := self.read(self.held.get(ref, "")):
                self._write(ref, self.held[ref], lease)

    def release(self, *names: str) -> None:
        with self._store.locked():
            if updates := self.removals(*names):
                self._store.move(updates)
            for name in names:
                self.held.pop(name, None)

    def removals(self, *names: str) -> list[RefUpdate]:
        """The ref updates that release these leases, to go in another transaction."""
        ours = {name: self.held[name] for name in names if name in self.held}
        return [
            RefUpdate(name, id, "") for name, id in ours.items() if self._store.repository.resolve(name) == id
        ]

    def dead(self) -> list[RefUpdate]:
        locks = self._store.repository.refs(refs.LOCKS).items()
        return [
            RefUpdate(ref, id, "")
            for ref, id in locks
            if not ((lease := self.read(id)) and self.is_local(lease))
        ]

    def clear_dead(self) -> None:
        with self._store.locked():
            if dead := self.dead():
                self._store.move(dead)
            for path in self._folder.glob("*"):
                if not self._is_alive(path.name):
                    path.unlink(missing_ok=True)

    def read(self, id: str) -> Lease | None:
        if not id:
            return None
        if len(self._read) > 4096:
            self._read = {}
        known = self._read
        if id not in known:
            try:
                known[id] = msgspec.convert((self._store.objects.read(id).payload or {}).get("lease"), Lease)
            except msgspec.ValidationError:
                known[id] = None
        return known[id]

    def _watch(self, fetched_ref: str) -> tuple[_Sighting, float] | None:
        """When another clone's lease last changed, and how often it should."""
        id = self._store.refs.get(fetched_ref, "")
        lease = self.read(id)
        if lease is None or self.is_own_leftover(lease):
            return None
        pulse = self._store.refs.get(f"{fetched_ref.partition('/locks/')[0]}/{lease.pulse}", "")
        beat, last = self.read(pulse), self._sightings.get(fetched_ref)
        # A pulse that is gone, or that another process has by now, says nothing for this one.
        if not (beat and beat.process == lease.process):
            pulse = last.pulse if last else ""
        if last is None or (last.lease, last.pulse) != (id, pulse):
            is_beat = last is not None and last.lease == id
            last = self._sightings[fetched_ref] = _Sighting(id, pulse, time.monotonic(), is_beat)
        return last, min(max(0.1, lease.interval), 3600)

    def _write(self, ref: str, old: str, lease: Lease) -> None:
        lease = replace(lease, heartbeat=int(time.time()))
        new = self._store.objects.write(
            f"lease: {lease.holder}", {"lease": msgspec.to_builtins(lease)}, [old] if old else []
        )
        self._store.move([RefUpdate(ref, old, new)])
        self._read[new], self.held[ref] = lease, new

    def _lock_process_file(self) -> None:
        if self._descriptor is None:
            self._folder.mkdir(exist_ok=True)
            self._descriptor = os.open(self._folder / self.process, os.O_CREAT | os.O_RDWR, 0o644)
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
