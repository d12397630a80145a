"""A run: the coordinator that feeds the shipping `step`, and the picker, as `gitstate/runner/` has them."""

import math
from contextlib import suppress

from gitstate.model import events as e
from gitstate.model.apply import Refused
from gitstate.model.decide import Done, Facts, Wait, decide
from gitstate.model.run import messages as m
from gitstate.model.run.state import State
from gitstate.model.run.step import step
from gitstate.model.schedule import rank
from gitstate.model.transaction import as_seen
from gitstate.model.values import Claim
from tests.simulation import train
from tests.simulation.claims import Claims, LeaseLost
from tests.simulation.clock import Process
from tests.simulation.clone import TARGET
from tests.simulation.facts import gather
from tests.simulation.job import Job
from tests.simulation.remote import Lease, Unreachable
from tests.simulation.slot_judge import SlotJudge


class Run(Process):
    def __init__(self, world, clone):
        self.world, self.clone, self.name = world, clone, f"{clone.name} run {len(clone.runs) + 1}"
        self.state = State(world.setup.schedule)
        self.policy = self.state.schedule.policy
        self.claims = Claims(self) if world.setup.is_shared else None
        self.jobs = {}
        self.passed = set()
        self._slot_judge = SlotJudge(world, self.state.schedule)
        self._put_down_in = {}
        self._alarm = math.inf
        self._is_over = False
        clone.runs.append(self)
        world.clock.start(self, self._begin())

    def tell(self, message):
        if self._is_over:
            return
        clock = self.world.clock
        self._slot_judge.told(message)
        self.state, effects = step(self.state, message, clock.now)
        for effect in effects:
            self.world.note(self.name, effect)
            if worker := _WORKERS.get(type(effect)):
                self._slot_judge.ordered(effect)
                clock.start(self, worker(self, effect), self.world.about(0.004))
        if self.state.is_over:
            self._is_over = True
            clock.start(self, self._end())
        elif self.state.wake_at < self._alarm:
            self._alarm = self.state.wake_at
            clock.start(self, self._wake(self._alarm), self._alarm - clock.now + 1e-9)

    def send(self, message):
        """From another thread, so it waits while the process is paused."""

        def sending():
            yield 0
            self.tell(message)

        self.world.clock.start(self, sending())

    def close(self, *, at_once=False):
        self.send(m.Closed(at_once))

    def fetch(self):
        return self.claims.fetch() if self.claims else self.clone.link.fetch()

    def holds(self, name):
        return name in self.clone.leases and self.clone.leases[name].run is self

    def acquire(self, name):
        if self.clone.local_lease(name):
            return False
        self.clone.leases[name] = Lease(self, self.world.new_number())
        return True

    def release(self, name):
        if self.holds(name):
            del self.clone.leases[name]
        if self.claims:
            self.claims.won.pop(name, None)

    def _begin(self):
        if self.world.setup.has_remote:
            try:
                yield from self.fetch()
            except Unreachable:
                self.is_alive = False
                return
        self.clone.conclude_lapsed(has_fetched=True)
        if self.claims:
            self.world.clock.start(self, self.claims.keep_beating())
        self.tell(m.Tick())

    def _end(self):
        if self.claims:
            yield from self.claims.finish()
            self.clone.follow()
        self.world.note(self.name, "ends")
        self.is_alive = False

    def _wake(self, alarm):
        yield from ()
        if alarm == self._alarm:
            self._alarm = math.inf
            self.tell(m.Tick())

    def _do(self, effect):
        self.jobs[effect.key].mended_on = effect.on
        if effect.on:
            self.world.reached["a task was mended on top of its rival"] += 1
        standing = yield from self.jobs[effect.key].do(effect.step)
        self.tell(m.Finished(effect.slot, (standing,)))

    def _land(self, effect):
        jobs = [self.jobs[key] for key in effect.keys]
        outcome = yield from train.land(self, jobs)
        for job in jobs:
            job.ahead = frozenset()
        standings = tuple(job.standing(was_in_train=True) for job in jobs)
        outage = "no network" if outcome == "unreachable" else ""
        self.tell(m.Finished(effect.slot, standings, outage, outcome == "out_of_turn"))

    def _put_down(self, effect):
        job = self.jobs[effect.key]
        task = job.look().task
        if task.claim and task.claim.token == job.token:
            with suppress(Refused, LeaseLost):
                yield from job.record(e.Released())
        self.release(job.key)
        del self.jobs[job.key]
        self._put_down_in[job.key] = self._retry_key(job.key)
        self.tell(m.Released(job.key))

    def _look(self, look):
        claimed, outage, passed_over, left = [], "", [], 0
        try:
            if self.world.setup.has_remote:
                yield from self.fetch()
                self.clone.follow()
            while len(claimed) < len(look.slots) and not self.state.is_closed:
                keys, passed_over = self._candidates()
                if not keys:
                    break
                left = max(len(keys) + len(claimed) - len(look.slots), 0)
                yield from self._claim(keys[: len(look.slots) - len(claimed)], claimed)
        except Unreachable:
            outage = "no network"
        standings = tuple(self.jobs[key].standing() for key in claimed)
        if outage or len(claimed) == len(look.slots):
            self.tell(m.Looked(standings, outage=outage, left=left))
            return
        is_busy = look.is_busy or bool(claimed)
        holder = "" if is_busy else self._awaited_holder()
        if self.claims and (is_busy or holder):
            yield from self.claims.let_others_know()
        self.tell(m.Looked(standings, True, False, holder, bool(passed_over)))

    def _candidates(self):
        board, tasks, passed_over = self.clone.refresh(self.claims), [], []
        for key in self.world.setup.keys:
            if (task := board[key]) and task.is_open and key not in self.jobs:
                facts = self._facts(task)
                if not isinstance(decision := decide(facts, self.policy), Wait):
                    tasks.append(task)
                elif not passed_over and decision != decide(Facts(task, facts.blockers)):
                    passed_over.append(key)
        tasks.sort(key=lambda task: (rank(task, 0), self.world.random.random()))
        return [task.key for task in tasks], passed_over

    def _facts(self, task):
        lease = self.clone.lease_on(task.key, self.claims)
        is_as_it_was = bool(task.deferred) and self._put_down_in.get(task.key) == self._retry_key(task.key)
        leased_by = lease.run.name if lease and not self.holds(task.key) else ""
        return gather(self.clone, task, leased_by=leased_by, is_retry_due=not is_as_it_was)

    def _retry_key(self, key):
        return self.clone.target, self.clone.file.get(key)

    def _awaited_holder(self):
        board = self.clone.queue.read()
        for key in self.world.setup.keys:
            if board[key] and board[key].is_open and (lease := self.clone.lease_on(key, self.claims)):
                is_alive = self.clone.local_lease(key) or self.claims.is_beating(key)
                if not is_alive or any(x and key in x.definition.blocked_by for x in board.values()):
                    return lease.run.name
        return ""

    def _claim(self, wanted, claimed):
        keys, outage = [key for key in wanted if self.acquire(key)], None
        try:
            if not self.claims or (yield from self.claims.claim(keys)):
                self.clone.refresh(self.claims)
                for key in keys:
                    with suppress(Refused):
                        self._log_claim(key)
                        claimed.append(key)
        except Unreachable as cause:
            outage = cause
        for key in keys:
            if key not in self.jobs:
                self.release(key)
        if outage:
            raise outage
        if not self.claims:
            yield 0

    def _log_claim(self, key):
        token, clone = f"claim {self.world.new_number()}", self.clone

        def claim(task):
            if isinstance(decide(self._facts(task), self.policy), Wait | Done):
                raise Refused("it can no longer be taken")
            if task.claim:
                self.world.reached["a task was taken over"] += 1
                self.world.judge.taken_over.add(key)
            event = e.Claimed(Claim(self.name, True, token), TARGET, clone.target.id, self.world.setup.gates)
            return as_seen(task, [event])

        clone.refuse_while_landing(key)
        clone.transact({key: claim})
        self.jobs[key] = Job(self, clone.log.tasks[key], token)


_WORKERS = {m.Look: Run._look, m.Do: Run._do, m.LandBatch: Run._land, m.PutDown: Run._put_down}
