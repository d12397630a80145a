"""Handing tasks to slots, and waiting when there is none yet."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from gitstate.actions.lookup import entry_edits
from gitstate.model import events as e
from gitstate.model import schedule
from gitstate.model.apply import Refused
from gitstate.model.task import Task
from gitstate.model.values import Claim
from gitstate.runner.context import Ending, Kind, Run
from gitstate.runner.job import Job
from gitstate.runner.scheduling.claims import LeaseLost
from gitstate.runner.scheduling.eligibility import Eligibility
from gitstate.runner.scheduling.sweeping import Sweeper
from gitstate.runner.scheduling.waiting import Waiting
from gitstate.runner.worktrees.recovery import recover
from gitstate.store import refs
from gitstate.store.remote import Unreachable


class Dispatcher:
    """Every method is called with `run.changed` held."""

    def __init__(self, run: Run, named: Sequence[Task]) -> None:
        self._run = run
        self._eligibility = Eligibility(run, named)
        self._waiting = Waiting(run, bool(named))
        self._sweeper = Sweeper(run, bool(named))
        self._look_at = 0.0
        """Until then, unless something happens here, another look would find what the last one did."""
        self._is_over = False
        self._since_following = 10**9
        self._known: int | None = None
        self.jobs: dict[str, Job] = {}
        """Those that this run holds."""
        self.returned: deque[Job] = deque()
        """Those that came back from landing and need a slot."""

    def take(self, slot: int, *, wait: bool = True) -> Job | None:
        """None when there will be no more."""
        run = self._run
        while not run.stop.is_set():
            if self.returned:
                return self.returned.popleft()
            may_start = run.time_left() > 0 and not (run.ending or run.winding_down or self._is_over)
            if may_start and time.monotonic() >= self._look_at:
                if job := self._look(slot):
                    return job
                continue
            if not wait or not (may_start or self.jobs):
                break
            run.tell("idle", "", slot)
            run.has_idle_slots = may_start
            run.changed.wait(
                min(self._look_at - time.monotonic(), max(run.time_left(), 0)) if may_start else None
            )
        return None

    def nudge(self) -> None:
        self._look_at = 0
        self._run.changed.notify_all()

    def put_down(self, job: Job) -> None:
        run, key = self._run, job.task.key
        leases, lock = run.workspace.leases, refs.TASK_LOCKS + key
        try:
            job.task = run.store.task(key)
            # Refused: it was deleted, or a newer version has written to it.
            with suppress(Refused, LeaseLost):
                if (job.task.claim and job.task.claim.holder == run.holder) or job.pending:
                    job.record(
                        *[e.Released()] * job.task.is_with_runner,
                        also=leases.removals(lock),
                    )
        finally:
            self._release(key)
            del self.jobs[key]
            self.nudge()
        if job.task.is_open:
            self._eligibility.note_put_down(job.task)
            if reason := job.task.deferred or schedule.hold(job.task, {}, named=True):
                kind: Kind = "needs_you" if schedule.needs_a_person(job.task) else "waiting"
                run.tell(kind, f"{'blocked: ' * bool(job.task.block)}{reason}", None, job.task.id)

    def _look(self, slot: int) -> Job | None:
        run = self._run
        run.steering.listen()
        if run.steering.is_paused:
            run.steering.announce_pause()
            self._look_at = time.monotonic() + 0.5
            run.extend(0.5)
            return None
        try:
            self._refresh()
            job = self._claim_next(slot) or self._claim_sweep(slot)
        except Unreachable as cause:
            self._look_at = time.monotonic() + self._waiting.after_outage(cause)
            return None
        self._waiting.looked(found=job is not None)
        run.has_idle_slots = job is None
        if job is None:
            pause = self._waiting.pause(is_busy=bool(self.jobs))
            self._is_over = pause is None
            self._look_at = time.monotonic() + (pause or 0)
            run.changed.notify_all()
        return job

    def _refresh(self) -> None:
        run = self._run
        if remote := run.remote:
            run.enter("git_sync")
            run.fetch()
            if self._since_following >= run.settings.sync_interval or not self._waiting.has_work:
                self._since_following = 0
                self._waiting.note_once(
                    run.target.follow(remote), f"{run.config.target} is not following {remote.name}: "
                )
            else:
                run.enter("git_sync_skipped")
        run.workspace.refresh()
        known = run.store.board.size()
        if self._known is not None and known > self._known:
            run.tell("note", f"{known - self._known} task(s) were added to the queue")
        self._known = known

    def _claim_next(self, slot: int) -> Job | None:
        run, spread = self._run, False
        while not (run.ending or run.winding_down):
            for task in self._eligibility.candidates([job.task for job in self.jobs.values()], spread=spread):
                if self._sweeper.only_sweeps and not task.is_sweep:
                    continue
                if task.key not in run.tally.touched and 0 < run.settings.max_tasks <= len(run.tally.touched):
                    if not self.jobs:
                        run.end(
                            Ending("max_tasks", f"The limit of {run.settings.max_tasks} task(s) was reached.")
                        )
                    return None
                if job := self._claim(task, slot):
                    return job
                run.workspace.refresh()
                spread = True
                break
            else:
                return None
        return None

    def _claim_sweep(self, slot: int) -> Job | None:
        task = None if self.jobs or self._run.ending or self._run.winding_down else self._sweeper.next()
        if task and self._known is not None:
            self._known += 1  # It is not news.
        return self._claim(task, slot) if task else None

    def _claim(self, task: Task, slot: int) -> Job | None:
        run, key = self._run, task.key
        if task.is_with_runner:
            recover(run)  # Its runner died, perhaps since this one began.
        if not run.workspace.leases.acquire(refs.TASK_LOCKS + key, run.holder, slot):
            return None
        try:
            if run.claims:
                if not run.claims.claim(key):
                    return None
                run.workspace.refresh()
            with run.store.locked():
                # Somebody may have finished or claimed it between our look and our lease.
                card = run.store.board.card(key)
                if (
                    card
                    and card.task.is_open
                    and not (self._eligibility.hold(card.task) or self._eligibility.objection(card.task))
                ):
                    job = Job(run, card.task, named=key in self._eligibility.named)
                    settings, gates = run.settings, run.config.gates_for(card.task)
                    claimed = e.Claimed(
                        Claim(run.holder, True),
                        run.config.target,
                        run.target.tip(),
                        gates,
                        settings.max_attempts,
                        settings.max_fix_attempts,
                        run.config.sandbox.mechanism.name,
                    )
                    job.record(*entry_edits(run.workspace, key), claimed)
                    self.jobs[key], run.tally.touched[key] = job, None
                    self._since_following += 1
        finally:
            if key not in self.jobs:
                self._release(key)
        return self.jobs.get(key)

    def _release(self, key: str) -> None:
        self._run.workspace.leases.release(refs.TASK_LOCKS + key)
        if self._run.claims:
            self._run.claims.let_go(key)
