"""Claiming tasks from the queue for a run, and releasing them again."""

import os
from collections.abc import Sequence
from contextlib import suppress

from gitstate.actions.settle import refresh
from gitstate.actions.transact import transact
from gitstate.model import events as e
from gitstate.model import schedule
from gitstate.model.apply import Refused
from gitstate.model.decide import Done, Policy, Wait, decide
from gitstate.model.run.messages import Look, Looked, Released
from gitstate.model.task import Task
from gitstate.model.transaction import as_seen
from gitstate.model.values import Claim
from gitstate.model.wait_reasons import why_not
from gitstate.runner.context import Run
from gitstate.runner.control import Ending
from gitstate.runner.job import Job
from gitstate.runner.landing.ways import way_to_land
from gitstate.runner.scheduling.candidates import Candidates
from gitstate.runner.scheduling.claims import LeaseLost
from gitstate.runner.scheduling.sweeping import Sweeper
from gitstate.runner.steps import standing_of
from gitstate.runner.worktrees.recovery import recover
from gitstate.store import refs
from gitstate.store.remote import Unreachable

_FOR_PEOPLE_TO_SEE = ("task_budget", "no_verify_command")
"""Reasons that only this run's settings give, and that are logged so that `status` shows them."""


class Picker:
    """Chooses and claims tasks for free slots, and releases them. Only one look is under way at a time."""

    def __init__(self, run: Run, policy: Policy, named: Sequence[str]) -> None:
        self._run = run
        self._policy = policy
        self._candidates = Candidates(run, policy, named)
        self._follower = way_to_land(run.settings).follower(run, policy)
        self._sweeper = Sweeper(run, bool(named))
        self._since_following = 10**9
        self._known: int | None = None
        self._noted: set[str] = set()
        self._refused: dict[str, str] = {}
        """Why the log refused a claim during this look. Asking again could go on for ever."""
        self._needs_before: dict[str, object] = {}
        self.jobs: dict[str, Job] = {}
        """Those that this run holds, by key. One stays until the coordinator has heard of its release."""
        self.just_claimed: list[str] = []

    def look(self, look: Look) -> Looked:
        run, self.just_claimed, self._refused = self._run, [], {}
        if self._is_paused():
            return Looked(is_paused=True)
        outage = ""
        try:
            self._refresh()
            if run.claims and self._is_paused():  # The fetch may have brought an order.
                return Looked(is_paused=True)
            self._candidates.with_news = self._follower(self.jobs)
            self._claim_for(look)
        except Unreachable as cause:
            outage = str(cause)
        run.tally.passed_over |= self._refused
        claimed = tuple(standing_of(self.jobs[key]) for key in self.just_claimed)
        if outage or len(claimed) == len(look.slots):
            return Looked(claimed, outage=outage)
        self._since_following = 10**9
        is_busy = look.is_busy or bool(claimed)
        holder = "" if is_busy else self._candidates.awaited_holder()
        if run.claims and (is_busy or holder or run.settings.watch or run.settings.empty_queue_wait):
            run.claims.let_others_know()
        has_held = not is_busy and bool(run.store.board.held(1))
        return Looked(claimed, True, False, holder, bool(run.tally.passed_over), has_held)

    def put_down(self, key: str) -> Released:
        run, job = self._run, self.jobs[key]
        try:
            decision = decide(job.look(), self._policy)
            reason = why_not(job.task, decision)
            job.count_landing()  # If the answer to its push was lost, only a later fetch has shown it.
            job.flush()
            # Refused: it was deleted, or a newer version has written to it.
            with suppress(Refused, LeaseLost):
                if job.task.claim and job.task.claim.token == job.token:
                    is_noted = isinstance(decision, Wait) and decision.reason in _FOR_PEOPLE_TO_SEE
                    lease = run.workspace.leases.removals(refs.TASK_LOCKS + key)
                    job.record(*([e.Deferred(reason)] if is_noted else []), e.Released(), also=lease)
        finally:
            self._release(key)
        task, need_before = job.task, self._needs_before.pop(key, None)
        if task.is_open:
            self._candidates.note_put_down(task)
            if task.state in ("human_review", "merge", "commit"):
                run.stalls.progress()
            if reason and decision != Wait("ready_to_land"):
                text = f"blocked: {reason}" if task.block else task.deferred or reason
                need = _need_of(task)
                is_repeat = need == need_before
                run.tell("needs_you" if need else "waiting", text, None, task.id, is_repeat=is_repeat)
        return Released(key)

    def _is_paused(self) -> bool:
        """Takes in the operator's orders first. One to stop closes the run."""
        steering = self._run.steering
        steering.listen()
        if steering.is_paused:
            steering.announce_pause()
            self._run.control.extend(0.5)
        return steering.is_paused

    def _refresh(self) -> None:
        run = self._run
        if remote := run.remote:
            run.enter("syncing")
            run.fetch()
            if self._since_following >= run.settings.sync_interval:
                self._since_following = 0
                if (cause := run.target.follow(remote)) and cause not in self._noted:
                    self._noted.add(cause)
                    run.tell("note", f"{run.config.target} is not following {remote.name}: {cause}")
            else:
                run.enter("not_following")
        refresh(run.workspace)
        known = run.store.board.size()
        if self._known is not None and known > self._known:
            run.tell("note", f"{known - self._known} task(s) were added to the queue")
        self._known = known

    def _claim_for(self, look: Look) -> None:
        run, has_lost = self._run, False
        while (slots := look.slots[len(self.just_claimed) :]) and not run.control.is_closed:
            tasks = self._choose(len(slots), spread=has_lost)
            if not tasks:
                break
            if not self._claim(tasks, slots):
                refresh(run.workspace)
                has_lost = True
        is_idle = not (look.is_busy or self.just_claimed or run.control.is_closed)
        if is_idle and (sweep := self._sweeper.next()):
            self._known = self._known and self._known + 1  # It is not news.
            self._claim([sweep], look.slots)

    def _choose(self, most: int, *, spread: bool) -> list[Task]:
        run, limit = self._run, self._run.settings.max_tasks
        chosen: list[Task] = []
        while len(chosen) < most:
            running = [*(job.task for job in list(self.jobs.values())), *chosen]
            candidates = self._candidates.best_first(running, spread=spread)
            candidates = (x for x in candidates if x.key not in self._refused)
            task = next((x for x in candidates if x.is_sweep or not self._sweeper.only_sweeps), None)
            if task is None:
                break
            if limit and len({*run.tally.touched, *(x.key for x in chosen), task.key}) > limit:
                if not running:
                    run.control.end(Ending("max_tasks", f"The limit of {limit} task(s) was reached."))
                break
            chosen.append(task)
        return chosen

    def _claim(self, tasks: Sequence[Task], slots: Sequence[int]) -> bool:
        """Whether all were won. On a shared queue they are asked for in one push."""
        run, leases = self._run, self._run.workspace.leases
        if any(task.is_with_runner for task in tasks):
            recover(run)  # Its runner died, perhaps since this one began.
        keys = [
            x.key
            for x, slot in zip(tasks, slots, strict=False)
            if leases.acquire(refs.TASK_LOCKS + x.key, run.holder, slot)
        ]
        try:
            if run.claims and keys:
                if not run.claims.claim(keys):
                    return False
                refresh(run.workspace)
            for key in keys:
                try:
                    self._log_claim(key)
                except Refused as cause:  # Somebody finished or claimed it between our look and our lease.
                    self._refused[key] = str(cause)
        finally:
            for key in set(keys) - self.jobs.keys():
                self._release(key)
        return all(task.key in self.jobs for task in tasks)

    def _log_claim(self, key: str) -> None:
        run, token = self._run, os.urandom(4).hex()

        def claim(task: Task) -> list[e.Event]:
            if isinstance(decide(self._candidates.facts(task), self._policy), Wait | Done):
                raise Refused(f"{task.id} can no longer be taken")
            self._needs_before[key] = _need_of(task)
            claimed = e.Claimed(
                Claim(run.holder, True, token),
                run.config.target,
                run.target.tip(),
                run.config.gates_for(task),
                run.settings.max_attempts,
                run.settings.max_fix_attempts,
                run.config.sandbox.mechanism.name,
            )
            if task in self._candidates.with_news and (request := task.with_request_taken_up().pull_request):
                return as_seen(task, [e.PullRequested(request), claimed])
            return as_seen(task, [claimed])

        task = transact(run.workspace, {key: claim})[key]
        self.jobs[key], run.tally.touched[key] = Job(run, task, self._policy, token), None
        if any(other.key == key for other in self._candidates.with_news):
            self.jobs[key].must_rebase = False  # Its request is read first, while that shows what CI ran on.
        self.just_claimed.append(key)
        self._since_following += 1

    def _release(self, key: str) -> None:
        self._run.workspace.leases.release(refs.TASK_LOCKS + key)
        if self._run.claims:
            self._run.claims.let_go(key)


def _need_of(task: Task) -> tuple[object, ...] | None:
    """What tells one need of a person from another. It comes from the log, so every run and clone agrees."""
    if not schedule.needs_a_person(task):
        return None
    return task.state, task.block, task.deferred, task.next_slice, task.change and task.change.content
