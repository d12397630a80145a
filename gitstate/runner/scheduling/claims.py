"""Leases that other machines honour. A push with an expected value decides who has a task."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from gitstate.actions.remote.sharing import log_push, outgoing, sync
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.runner.landing.target import Target
from gitstate.runner.scheduling.turns import LandingTurns
from gitstate.runner.scheduling.work_sharing import WorkSharing
from gitstate.runner.updates import Updates
from gitstate.store import refs
from gitstate.store.leases import MISSED_HEARTBEATS
from gitstate.store.remote import Push, Raced, Rejected, Unreachable

_MOST_REFUSALS = 5


class LeaseLost(GrindError):
    """Another runner has taken the task over."""


class SharedClaims:
    """A run's leases on a shared queue, and the pushes that carry them and its log."""

    def __init__(self, workspace: Workspace, target: Target, updates: Updates) -> None:
        self._workspace = workspace
        self._target = target
        self._leases = workspace.leases
        self.remote = remote = workspace.open_remote()
        self._turn = threading.RLock()
        """Taken before the store's lock, never after."""
        self._won: dict[str, str] = {}
        """Our task locks, as the remote has them."""
        self.work = WorkSharing(workspace, remote, target.tip, lambda text: updates.tell("note", text))
        self.turns = LandingTurns(workspace, remote, target.branch, self._win)
        self._refusals = 0
        self._landing: Sequence[str] = ()
        self._beat_at = time.time()
        self._was_down = False

    def fetch(self) -> None:
        with self._turn:
            try:
                self.remote.fetch(self._target.branch)
            except Unreachable:
                self._was_down = True
                raise
            if self._was_down:
                self._was_down = False
                self._leases.excuse_silence()

    def claim(self, keys: Sequence[str]) -> bool:
        """Wins all of these tasks on the remote, or none. Their local leases are held already.

        Afterwards the store is fresh.
        """
        locks = [refs.TASK_LOCKS + key for key in keys]
        with self._turn:
            if not self._win(locks):
                return False
            self._won |= {lock: self._leases.held[lock] for lock in locks}
            self.fetch()
            for key in keys:
                self.work.adopt(key)
                self._offer(key)
                self._target.notice_landing(key)
            return True

    def let_go(self, key: str) -> None:
        """The remote's lock goes with the next push, together with the events that it covered."""
        if self._won.pop(refs.TASK_LOCKS + key, None):
            self._offer(key, is_put_down=True)

    def confirm(self, key: str) -> None:
        """Makes sure that the task's lease is still ours.

        After a gap in the heartbeats, as when the machine slept, the remote is asked before we log.
        """
        if refs.TASK_LOCKS + key not in self._won:
            return
        with suppress(Unreachable, Rejected):  # Landing is fenced whatever happens here.
            if self._silence() > (MISSED_HEARTBEATS - 1) * self._workspace.settings.heartbeat:
                self.heartbeat()
            elif self.is_lost(key):  # Or a slow `fetch --prune` took our copy of the lock for a stale one.
                self.fetch()
        if self.is_lost(key):
            raise LeaseLost("its lease expired, and another runner has taken it over")

    def is_lost(self, key: str) -> bool:
        lock = refs.TASK_LOCKS + key
        return (
            key not in self._landing and lock in self._won and not self._is_ours(lock, self.remote.seen(lock))
        )

    def heartbeat(self) -> None:
        """Shows the remote that this runner lives, by one push that also carries the log."""
        with self._turn:
            if (
                self._silence() >= self._workspace.settings.heartbeat
            ):  # Otherwise another thread has just done it.
                self.fetch()
                self._push(self._beat())

    def let_others_know(self) -> None:
        """Pushes our releases before a wait, since other runners may be waiting for those tasks."""
        with self._turn, suppress(Rejected, Unreachable):
            leases = map(self._leases.read, self.remote.all_seen(refs.TASK_LOCKS).values())
            if not self._landing and any(lease and self._leases.is_own_leftover(lease) for lease in leases):
                self._push([])

    def is_due(self) -> bool:
        return bool(self._won) and self._silence() >= self._workspace.settings.heartbeat

    def renew(self, keys: Sequence[str]) -> bool:
        """Renews these leases remotely, just before landing on the local branch, which no push can fence."""
        with self._turn:
            seen = {lock: self.remote.seen(lock) for lock in (refs.TASK_LOCKS + key for key in keys)}
            if not all(self._is_ours(lock, id) for lock, id in seen.items()):
                return False
            for lock in seen:
                self._leases.renew(lock)
            return self._try(
                [self.remote.setting(lock, self._leases.held[lock], seen[lock]) for lock in seen]
            )

    @contextmanager
    def landing(self, keys: Sequence[str]) -> Iterator[None]:
        """Marks these tasks as being landed.

        While the push of code carries the log, which may take long, other pushes leave the log alone.
        """
        with self._turn:
            self._landing = keys
        try:
            yield
        finally:
            self._landing = ()

    def fence(self, keys: Sequence[str]) -> list[Push]:
        """Names no ref that a heartbeat or another clone moves, so that a slow push still goes through."""
        locks = (refs.TASK_LOCKS + key for key in keys)
        removals = [self.remote.setting(lock, "", self._won[lock]) for lock in locks]
        return log_push(self._workspace, self.remote) + removals + self.turns.removal()

    def finish(self) -> None:
        self._offer_leftovers()
        self.work.wind_up()
        with suppress(Unreachable):  # The sync reports it.
            self.work.share()  # First, so that the work is there when the locks go.
        with self._turn:
            sync(self._workspace, self.remote)

    @property
    def _pulse(self) -> str:
        return refs.OWN + self._leases.pulse

    def _win(self, locks: Sequence[str]) -> bool:
        with self._turn:
            before, pushes = self.remote.all_seen(refs.OWN), list[Push]()
            for lock in locks:
                pushes += (
                    self.remote.setting(lock, self._leases.held[lock], before.get(lock, "")),
                    *self._eviction(lock, before),
                )
            # Asked last: a lease that any fetch brought since the choice was made is not ours to replace.
            if any(self._leases.expires_in(self.remote.copy_of(lock)) > 0 for lock in locks):
                return False
            is_silent = self.remote.seen(self._pulse) != self._leases.held.get(self._pulse)
            return self._try(pushes + self._beat() if is_silent or not self._won else pushes)

    def _silence(self) -> float:
        """By the wall clock, which goes on while the machine sleeps."""
        return abs(time.time() - self._beat_at)

    def _is_ours(self, lock: str, seen: str) -> bool:
        theirs, ours = self._leases.read(seen), self._leases.read(self._won.get(lock, ""))
        return bool(theirs and ours and theirs.nonce == ours.nonce)

    def _eviction(self, lock: str, seen: dict[str, str]) -> list[Push]:
        """A takeover removes the holder's pulse, so it fails if the holder has shown life since we looked."""
        lease = self._leases.read(seen.get(lock, ""))
        if lease is None or lease.writer == self._workspace.store.place:
            return []
        pulse = refs.OWN + lease.pulse
        beat = self._leases.read(seen.get(pulse, ""))
        return [self.remote.setting(pulse, "", seen[pulse])] if beat and beat.process == lease.process else []

    def _try(self, pushes: list[Push]) -> bool:
        """False after a lost race, which changes what the remote has. Mere refusals end the run."""
        before = self.remote.all_seen(refs.OWN)
        try:
            self._push(pushes)
        except Rejected as cause:
            self.fetch()
            self._refusals = self._refusals + 1 if self.remote.all_seen(refs.OWN) == before else 0
            if self._refusals >= _MOST_REFUSALS * (4 if isinstance(cause, Raced) else 1):
                raise self.remote.refusal(cause) from None
            time.sleep(0.05 * self._refusals)
            return False
        self._refusals = 0
        return True

    def _push(self, pushes: list[Push]) -> None:
        state = [*([] if self._landing else outgoing(self._workspace, self.remote)), *pushes]
        self._offer_leftovers()
        began = time.time()  # We may be suspended before we hear the answer.
        if state:
            self.remote.push(state)
        if self.remote.setting(self._pulse, "").name in (push.name for push in pushes):
            self._beat_at = began

    def _beat(self) -> list[Push]:
        self._leases.renew(self._pulse)
        return [self.remote.setting(self._pulse, self._leases.held[self._pulse])]

    def _offer(self, key: str, *, is_put_down: bool = False) -> None:
        if self._target.remote:
            self.work.offer(key, is_put_down=is_put_down)

    def _offer_leftovers(self) -> None:
        """The work of a killed run in this clone, since its locks are about to go."""
        for lock, id in self.remote.all_seen(refs.TASK_LOCKS).items():
            if (lease := self._leases.read(id)) and self._leases.is_own_leftover(lease):
                self._offer(lock.removeprefix(refs.TASK_LOCKS), is_put_down=True)
