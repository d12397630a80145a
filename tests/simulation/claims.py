"""A run's leases on a shared queue and its turn to land, as `gitstate/runner/scheduling/` has them."""

from contextlib import suppress

from tests.simulation.remote import Rejected, Unreachable

HEARTBEAT = 0.6
_MISSED_HEARTBEATS = 3
_TURN = "the turn"


class LeaseLost(Exception):
    """Another runner has taken the task over."""


class Claims:
    def __init__(self, run):
        self._run, self._clone, self._link, self._clock = run, run.clone, run.clone.link, run.world.clock
        self._sightings = {}
        self._beat_at = self._clock.now
        self._excused_at = -HEARTBEAT
        self._was_down = self._is_contended = False
        self._offered = {}
        self.won = {}
        self.landing = ()

    def fetch(self):
        try:
            yield from self._link.fetch()
        except Unreachable:
            self._was_down = True
            raise
        if self._was_down:
            self._was_down, self._excused_at = False, self._clock.now

    def is_live(self, name):
        """Whether a fetched lease has changed, or its holder's pulse has, within three heartbeats."""
        locks, now = self._link.seen.locks, self._clock.now
        lease = locks.get(name)
        if not lease or self._clone.is_leftover(name, lease):
            return False
        last = self._sightings.get(name)
        pulse = locks.get(lease.run, last and last[1])
        if not last or last[:2] != (lease, pulse):
            last = self._sightings[name] = lease, pulse, now, bool(last) and last[0] == lease
        return max(last[2] + _MISSED_HEARTBEATS * HEARTBEAT, self._excused_at + HEARTBEAT) > now

    def is_beating(self, name):
        _, _, since, is_beat = self._sightings[name]
        return is_beat and self._clock.now - since < HEARTBEAT

    def claim(self, keys):
        if not (yield from self._win(keys)):
            return False
        self.won |= {key: self._clone.leases[key] for key in keys}
        yield from self.fetch()
        for key in keys:
            self._offered[key] = None
            self._clone.notice_landing(key)
        return True

    def is_lost(self, key):
        return key in self.won and key not in self.landing and not self._is_ours(key)

    def confirm(self, key):
        if key in self.won and self._clock.now - self._beat_at > (_MISSED_HEARTBEATS - 1) * HEARTBEAT:
            yield from self._heartbeat()
        if self.is_lost(key):
            raise LeaseLost

    def keep_beating(self):
        while True:
            yield HEARTBEAT
            if self.won:
                yield from self._heartbeat()

    def let_others_know(self):
        if not self.landing and self._spent():
            with suppress(Rejected, Unreachable):
                yield from self._push({})

    def renew(self, keys):
        if not all(map(self._is_ours, keys)):
            return False
        seen = {key: self._link.seen.locks[key] for key in keys}
        return (
            yield from self._try({key: (x, x._replace(renewals=x.renewals + 1)) for key, x in seen.items()})
        )

    def fence(self, keys):
        """The locks that the landing push takes away."""
        locks = {key: (self.won[key], None) for key in keys}
        return locks | ({_TURN: (self._clone.leases[_TURN], None)} if self._has_turn() else {})

    def take_turn(self, has_lost_race):
        if self._has_turn():
            return True
        is_taken = self.is_live(_TURN)
        self._is_contended = self._is_contended or is_taken or has_lost_race
        if not self._is_contended:
            return True
        self.give_up_turn()
        return not is_taken and self._run.acquire(_TURN) and (yield from self._win([_TURN]))

    def give_up_turn(self):
        self._run.release(_TURN)

    def finish(self):
        with suppress(Unreachable):
            while True:
                yield from self.fetch()
                self._clone.conclude_lapsed(has_fetched=True)
                self._clone.refresh(self)
                self._clone.log_edits()
                with suppress(Rejected):
                    yield from self._push({})
                    return

    def _has_turn(self):
        return self._run.holds(_TURN) and self._link.seen.locks.get(_TURN) == self._clone.leases[_TURN]

    def _is_ours(self, key):
        lease = self._link.seen.locks.get(key)
        return bool(lease) and lease.nonce == self.won[key].nonce

    def _win(self, names):
        if any(map(self.is_live, names)):
            return False
        seen = self._link.seen.locks
        self._run.world.judge.taken_over.update(name for name in names if name in seen)
        locks = {name: (seen.get(name), self._clone.leases[name]) for name in names}
        # A takeover removes the holder's pulse, so it fails if the holder has shown life meanwhile.
        holders = (seen[name].run for name in names if name in seen)
        locks |= {run: (seen[run], None) for run in holders if run.clone is not self._clone and run in seen}
        return (yield from self._try(locks if self.won and self._run in seen else locks | self._beat()))

    def _heartbeat(self):
        with suppress(Rejected, Unreachable):
            yield from self.fetch()
            yield from self._push(self._beat())

    def _beat(self):
        return {self._run: (self._link.seen.locks.get(self._run), self._run.world.new_number())}

    def _try(self, locks):
        try:
            yield from self._push(locks)
        except Rejected:
            yield from self.fetch()
            return False
        return True

    def _push(self, locks):
        began, spent = self._clock.now, {} if self.landing else self._spent()
        yield from self._link.push(spent | locks, work=self._work_to_share())
        if self._run in locks:
            self._beat_at = began

    def _spent(self):
        locks = self._link.seen.locks
        names = (name for name in locks if isinstance(name, str))
        return {x: (locks[x], None) for x in names if self._clone.is_leftover(x, locks[x])}

    def _work_to_share(self):
        """Only what stands on commits that the remote has."""
        if not self._run.world.setup.starts_from_remote:
            return None
        saved, seen = self._clone.saved_work, self._link.seen
        work = {key: saved[key] for key in self._offered if saved.get(key) not in (None, seen.work.get(key))}
        return {key: commit for key, commit in work.items() if seen.branch.contains(commit.parent)}
