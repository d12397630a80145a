"""Leases that other machines honour. A push with an expected value decides who has a task."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from gitstate.actions.sharing import outgoing, sync
from gitstate.errors import GrindError
from gitstate.git.batch import RefUpdate
from gitstate.store import refs
from gitstate.store.leases import MISSED_HEARTBEATS
from gitstate.store.remote import Push, Rejected, Remote, Unreachable
from gitstate.store.work import usable_work

if TYPE_CHECKING:
    from gitstate.runner.context import Run


class LeaseLost(GrindError):
    """Another runner has taken the task over."""


class SharedClaims:
    def __init__(self, run: "Run", remote: Remote) -> None:
        self._run = run
        self._leases = run.workspace.leases
        self.remote = remote
        self._turn = threading.RLock()
        self._won: dict[str, str] = {}
        """Our task locks, as the remote has them."""
        self._worked: set[str] = set()
        self._refusals = 0
        self._landing: Sequence[str] = ()
        self._beat_at = time.time()

    def fetch(self) -> None:
        with self._turn:
            self.remote.fetch(self._run.terms.target)

    def claim(self, key: str) -> bool:
        """The local lease is held already. Afterwards the store is fresh, so that the winner can look again."""
        lock = refs.TASK_LOCKS + key
        with self._turn:
            held = self._leases.held[lock]
            claim = self.remote.setting(lock, held)
            before = self.remote.all_seen(refs.OWN)
            pulse = self._beat(force=False)
            try:
                self._push([claim, *pulse])
            except Rejected as cause:
                self._weigh(cause, before)
                return False
            self._refusals, self._won[lock] = 0, held
            self._worked.add(key)
            self.fetch()
            self._adopt_work(key)
            return True

    def let_go(self, key: str) -> None:
        """The remote's lock goes with the next push, together with the events that it covered."""
        self._won.pop(refs.TASK_LOCKS + key, None)

    def confirm(self, key: str) -> None:
        """After a gap in the heartbeats, as when the machine slept, nothing is logged until the remote is asked."""
        lock = refs.TASK_LOCKS + key
        if (
            lock in self._won
            and abs(time.time() - self._beat_at) > (MISSED_HEARTBEATS - 1) * self._run.settings.heartbeat
        ):
            with suppress(Unreachable, Rejected):  # Landing is fenced whatever happens here.
                self.heartbeat()
        if self.is_lost(key):
            raise LeaseLost("its lease expired, and another runner has taken it over")

    def is_lost(self, key: str) -> bool:
        lock = refs.TASK_LOCKS + key
        if key in self._landing or lock not in self._won:
            return False
        theirs, ours = self._leases.read(self.remote.seen(lock)), self._leases.read(self._won[lock])
        return not (theirs and ours and theirs.nonce == ours.nonce)

    def heartbeat(self) -> None:
        """One push for the whole runner. It carries the log and, if code may be pushed, the saved work."""
        with self._turn:
            self.fetch()
            self._push(self._beat(force=True))

    def let_others_know(self) -> None:
        """Before a wait: what we have finished with may be what they are waiting for."""
        with self._turn, suppress(Rejected, Unreachable):
            if any("/locks/task/" in push.name for push in outgoing(self._run.workspace, self.remote)):
                self._push([])

    def is_due(self) -> bool:
        return bool(self._won) and abs(time.time() - self._beat_at) >= self._run.settings.heartbeat

    def renew(self, keys: Sequence[str]) -> None:
        """Just before landing on the local branch, which no push can fence."""
        locks = [refs.TASK_LOCKS + key for key in keys]
        with self._turn:
            if any(map(self.is_lost, keys)):
                raise Rejected("a lease was lost")
            for lock in locks:
                self._leases.renew(lock)
            renewals = [self.remote.setting(lock, self._leases.held[lock]) for lock in locks]
            try:
                self._push(renewals)
            except Rejected as cause:
                self._weigh(cause, self.remote.all_seen(refs.OWN))
                raise
            self._refusals = 0

    @contextmanager
    def landing(self, keys: Sequence[str]) -> Iterator[None]:
        """While the push of code carries the log, which may take long, heartbeats leave the log alone."""
        with self._turn:
            self._landing = keys
        try:
            yield
        finally:
            self._landing = ()

    def fence(self, keys: Sequence[str]) -> list[Push]:
        locks = (refs.TASK_LOCKS + key for key in keys)
        removals = [self.remote.setting(lock, "")._replace(expected=self._won[lock]) for lock in locks]
        landed = {self.remote.setting(refs.WORK + key, "").name for key in keys}
        work = (push for push in self._work() if push.name not in landed)
        return _merged(outgoing(self._run.workspace, self.remote), list(work), removals)

    def finish(self) -> None:
        with self._turn:
            sync(self._run.workspace, self.remote, self._work)

    def _weigh(self, cause: Rejected, before: dict[str, str]) -> None:
        """A lost race changes what the remote has. A remote that will never take our refs does not."""
        self.fetch()
        self._refusals = self._refusals + 1 if self.remote.all_seen(refs.OWN) == before else 0
        if self._refusals >= 5:
            raise self.remote.refusal(cause) from None
        time.sleep(0.05 * self._refusals)

    def _push(self, pushes: list[Push]) -> None:
        pushes = _merged(
            [] if self._landing else outgoing(self._run.workspace, self.remote), self._work(), pushes
        )
        if pushes:
            self.remote.push(pushes)
        if any("/locks/slot/" in push.name and push.new for push in pushes):
            self._beat_at = time.time()

    def _beat(self, *, force: bool) -> list[Push]:
        pulse = refs.OWN + self._leases.pulse
        if not (force or not self._won or self.remote.seen(pulse) != self._leases.held.get(pulse)):
            return []
        self._leases.renew(pulse)
        return [self.remote.setting(pulse, self._leases.held[pulse])]

    def _work(self) -> list[Push]:
        if self._run.settings.land not in ("push", "pull-request"):
            return []
        pushes = []
        for key in list(self._worked):
            lease = self._leases.read(self.remote.seen(refs.TASK_LOCKS + key))
            saved = self._run.store.refs.get(refs.WORK + key, "")
            if not lease or lease.writer != self._run.store.place:
                self._worked.discard(key)
            elif saved and saved != self.remote.seen(refs.WORK + key):
                pushes.append(self.remote.setting(refs.WORK + key, saved))
        return pushes

    def _adopt_work(self, key: str) -> None:
        store, ref = self._run.store, refs.WORK + key
        ours, theirs = store.repository.resolve(ref), self.remote.seen(ref)
        if (
            theirs
            and usable_work(store, theirs)
            and not (ours and store.repository.is_ancestor(theirs, ours))
        ):
            store.move([RefUpdate(ref, ours, theirs)])


def _merged(*groups: list[Push]) -> list[Push]:
    """A later push of a ref wins."""
    return list({push.name: push for group in groups for push in group}.values())
