"""Carrying out a landing with git: finished tasks are stacked, verified together, and land by one move."""

import fcntl
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import BinaryIO

from gitstate.actions.transact import conclude, conclude_lapsed, issue_permit
from gitstate.errors import Interrupted
from gitstate.git.process import GitError
from gitstate.model import events as e
from gitstate.model.apply import Refused
from gitstate.model.decide import Land, decide
from gitstate.model.run import landing as requests
from gitstate.model.run.landing import Outcome, Request, Rules, landing
from gitstate.model.task import Task
from gitstate.model.transaction import to_land
from gitstate.model.values import Verification
from gitstate.runner.file_locks import locked
from gitstate.runner.issues import confirm_issues
from gitstate.runner.job import Job, Stacked
from gitstate.runner.landing import transplant
from gitstate.runner.lost_footing import earlier_change, overlaps
from gitstate.runner.stages import screening
from gitstate.runner.stages.reviewing import review_together
from gitstate.runner.stages.verifying import check, judge
from gitstate.runner.standing import screened_facts
from gitstate.runner.worktrees.git_failures import charge_git_failure
from gitstate.runner.worktrees.slot import Slot
from gitstate.store.permits import Permit
from gitstate.store.remote import Unreachable
from gitstate.store.work import save_work

_FRESH = 0.25
"""Seconds for which a fetch still counts as made just before landing."""


class Train(ABC):
    """One batch on its way to the target. It answers `landing`'s requests; a subclass moves the branch."""

    def __init__(self, slot: Slot, jobs: Sequence[Job]) -> None:
        self.run = slot.run
        self.jobs = {job.task.key: job for job in jobs}
        self.tip = ""
        self.stack: list[Stacked] = []
        self.obstacle = ""
        """What stopped the last move."""
        self.held_permit: BinaryIO | None = None
        self._slot = slot
        self._permit: Permit | None = None
        self._result: Verification | None = None
        self._fetched_at = -_FRESH
        self._outage = ""

    @property
    def top(self) -> str:
        return self.stack[-1][1].commit

    @property
    def tasks(self) -> list[Task]:
        return [job.task for job, _ in self.stack]

    def go(self, rules: Rules) -> tuple[Outcome, str]:
        steps, answer = landing(list(self.jobs), rules), None
        # One train at a time in a repository, or each would void the other's verification.
        with locked(self.run.store.folder / "landing", fcntl.LOCK_EX, self.run.control.stop):
            try:
                while True:
                    answer = self._answer(steps.send(answer))
            except StopIteration as end:
                return end.value, self._outage if end.value == "unreachable" else ""
            finally:
                if self.held_permit:  # It lapses, and git tells the outcome to whoever looks next.
                    self.held_permit.close()

    def take_turn(self, *, has_lost_race: bool) -> str:
        return "done"

    def vet(self) -> str:
        is_one = len(self.stack) == 1 or not self.run.config.reviews_batches
        return "done" if is_one or review_together(self._slot, self.stack, self.tip) else "changed"

    def announce(self) -> str:
        return "done"

    @abstractmethod
    def move(self) -> str: ...

    def conclude(self) -> None:
        if self._permit and self.held_permit:
            with self.held_permit:
                conclude(self.run.workspace, self._permit)
            self._permit = self.held_permit = None

    def defer(self) -> None:
        for job, _ in self.stack:
            job.look()
            job.record(e.Deferred(self.obstacle))

    def _answer(self, request: Request) -> object:
        try:
            match request:
                case requests.Fetch():
                    return self._fetch()
                case requests.TakeTurn():
                    return self.take_turn(has_lost_race=request.has_lost_race)
                case requests.Build():
                    return self._build(request.keys)
                case requests.Check():
                    return self._check()
                case requests.Vet():
                    return self._vet_with_issues()
                case requests.IssuePermit():
                    return self._issue_permit()
                case requests.Announce():
                    return self.announce()
                case requests.Move():
                    return self.move()
                case requests.Conclude():
                    self.conclude()
                    for job, _ in self.stack:  # Only here, since `move` concludes under the store's lock.
                        job.count_landing(self._slot.number)
                case requests.Defer():
                    self.defer()
        except Unreachable as cause:
            self._outage = str(cause)
            return False if isinstance(request, requests.Fetch) else "unreachable"
        return None

    def _vet_with_issues(self) -> str:
        """The forge is asked after all that is slow. The permit is then refused for a closed issue."""
        result = self.vet()
        if result == "done" and not confirm_issues(self.run, [job for job, _ in self.stack]):
            return "changed"
        return result

    def _fetch(self) -> bool:
        if time.monotonic() - self._fetched_at > _FRESH:
            self.run.fetch()
            self._fetched_at = time.monotonic()
            conclude_lapsed(self.run.workspace, has_fetched=True)
        return True

    def _build(self, keys: Sequence[str]) -> tuple[str, ...]:
        if self.run.control.stop.is_set():
            raise Interrupted
        self.tip = top = self.run.target.tip()
        self.stack, is_there = [], False
        for job in (self.jobs[key] for key in keys):
            if job.task.change and job.change.base != self.tip:
                self.run.target.notice_landing(job.task.key)
            job.ahead = tuple(task.key for task in self.tasks)
            if not isinstance(decide(screened_facts(job, self._slot.number), job.policy), Land):
                continue
            # A slot takes it back to its earlier form, or else voids its review.
            if earlier_change(job, top) or overlaps(job, job.change, top):
                job.must_rebase = True
                continue
            try:
                change = transplant.rebase(self._slot, job, top, is_there=is_there)
            except GitError:  # A slot tries it again alone, and charges the task if git fails there too.
                change = None
            if change and screening.findings(job, change.base, change.commit):
                change = (
                    None  # It may only clash with one ahead. A slot judges it again once those have landed.
                )
            is_there = change is not None and change is not job.change
            if change is None:
                job.must_rebase = True
            else:
                self.stack.append((job, change))
                top = change.commit
        return tuple(task.key for task in self.tasks)

    def _check(self) -> bool:
        (last, top), is_alone = self.stack[-1], len(self.stack) == 1
        self._result = None
        if self.run.config.verify_command:
            try:
                self._result = result = check(self._slot, last, top.commit, retry=is_alone)
            except GitError as error:
                if is_alone:
                    charge_git_failure(self._slot, last, error)
                return False
            if is_alone and not result.passed:
                last.revise(top)
                judge(self._slot, last, result)
        return not self._result or self._result.passed

    def _issue_permit(self) -> bool:
        """The evidence is logged with it, so that it is there even if we die right after the branch moves."""
        run, built = self.run, {job.task.key: change for job, change in self.stack}

        def evidence(task: Task) -> Sequence[e.Event]:
            job = self.jobs[task.key]
            facts = job.facts_of(task)
            events = to_land(facts, job.policy, job.change, built[task.key], self._result)
            if events is None:
                # If it still may land as it is, it lacks evidence on the new base, which a slot must gather.
                job.must_rebase = task.change == job.change and isinstance(decide(facts, job.policy), Land)
                raise Refused(f"{task.id} may no longer land")
            return events

        moved = [(job, change) for job, change in self.stack if change != job.change]
        remote = run.target.remote.name if run.target.remote else ""
        permit = Permit(run.target.branch, self.tip, {key: x.commit for key, x in built.items()}, remote)
        with suppress(Refused):
            self.held_permit = issue_permit(
                run.workspace,
                permit,
                dict.fromkeys(built, evidence),
                lambda _: [save_work(run.store, job.task.key, *job.work_of(change)) for job, change in moved],
            )
            self._permit = permit
            run.target.published.update(permit.commits.values())
            for job, _ in self.stack:
                job.task = run.store.task(job.task.key)
        return self._permit is not None
