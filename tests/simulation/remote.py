"""The remote, and the network between it and a clone. A push is atomic, and compares before it swaps."""

from typing import NamedTuple


class Unreachable(Exception):
    """No answer came. A push may have gone through all the same."""


class Rejected(Exception):
    """A ref was not as the push expected."""


class Lease(NamedTuple):
    run: object
    nonce: int
    renewals: int = 0


class Remote:
    """Also serves as a clone's record of what it last saw there."""

    def __init__(self, branch):
        self.branch = branch
        self.log = 0
        self.locks = {}
        """Leases by a task's key or the name of the turn, and the count of heartbeats by run."""
        self.work = {}


class Link:
    """One clone's way to the remote."""

    def __init__(self, world, clone):
        self._world, self._clone, self._remote = world, clone, world.remote
        self.seen = Remote(world.remote.branch)
        self.down_until = 0.0
        self.loses_reply = False

    def fetch(self):
        yield self._world.about(0.02)
        self._connect()
        self.fetch_at_once()

    def fetch_at_once(self):
        remote, seen, clone = self._remote, self.seen, self._clone
        seen.branch, seen.locks = remote.branch, remote.locks
        clone.objects |= remote.branch.reach
        if seen.work is not remote.work:
            seen.work = remote.work
            for commit in remote.work.values():
                clone.objects |= commit.reach
        if remote.log & ~clone.log.known:
            clone.queue.outdated.update(clone.log.take_in(remote.log))

    def push(self, locks=None, branch=None, work=None, on_accept=None):
        """`locks` gives each name's expected and new value. On a shared queue the log goes along."""
        remote, seen, locks = self._remote, self.seen, locks or {}
        log = self._clone.log.tip if self._world.setup.is_shared else 0
        yield self._world.about(0.02)
        self._connect()
        if any(remote.locks.get(name) != expected for name, (expected, _) in locks.items()):
            raise Rejected
        if branch and not branch.contains(remote.branch):
            raise Rejected
        if on_accept:
            on_accept()
        remote.log |= log
        remote.locks, remote.branch = _with(remote.locks, locks), branch or remote.branch
        remote.work = remote.work | work if work else remote.work
        if self.loses_reply:
            self.loses_reply = False
            self._world.note(self._clone.name, "loses the reply to a push")
            raise Unreachable
        seen.locks, seen.branch = _with(seen.locks, locks), branch or seen.branch
        if branch:
            yield self._world.about(0.02)

    def _connect(self):
        if self.down_until > self._world.clock.now:
            raise Unreachable


def _with(locks, changes):
    locks = dict(locks)
    for name, (_, new) in changes.items():
        if new is None:
            locks.pop(name, None)
        else:
            locks[name] = new
    return locks
