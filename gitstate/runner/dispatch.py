"""Handing tasks to slots."""

from collections import deque
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from gitstate.actions.lookup import entry_edits
from gitstate.model import events as e
from gitstate.model import schedule
from gitstate.model.apply import Refused
from gitstate.model.task import Task
from gitstate.model.values import Claim
from gitstate.runner.context import Ending, Run
from gitstate.runner.job import Job
from gitstate.runner.steps import WORKABLE
from gitstate.store import refs

_LOOK_AHEAD = 64


class Dispatcher:
    """Every method is called with `run.changed` held."""

    def __init__(self, run: Run, named: Sequence[Task]) -> None:
        self._run = run
        self._named = [task.key for task in named]
        self._tags = {tag.strip().lower() for tag in run.settings.tag.split(",") if tag.strip()}
        self._put_down_at: dict[str, str] = {}
        self._in_base: set[str] = set()
        self.jobs: dict[str, Job] = {}
        """Those that this run holds."""
        self.returned: deque[Job] = deque()
        """Those that came back from landing and need a slot."""

    def take(self, slot: int) -> Job | None:
        """Waits for a task. None when there will be no more."""
        run = self._run
        while not run.stop.is_set():
            if self.returned:
                return self.returned.popleft()
            if run.time_left() > 0 and not run.ending and (job := self._claim_next(slot)):
                return job
            if not self.jobs:
                break
            run.tell("idle", "", slot)
            run.changed.wait()
        return None

    def put_down(self, job: Job) -> None:
        run, key = self._run, job.task.key
        leases, lock = run.workspace.leases, refs.TASK_LOCKS + key
        try:
            job.task = run.store.task(key)
            if (job.task.claim and job.task.claim.by_runner) or job.pending:
                job.record(e.Released(), also=leases.removals(lock))
        except Refused:  # It was deleted, or a newer version has written to it.
            pass
        finally:
            leases.release(lock)
            del self.jobs[key]
            run.changed.notify_all()
        if job.task.is_open:
            self._put_down_at[key] = run.target.tip()
            if reason := job.task.deferred or schedule.hold(job.task, {}, named=True):
                run.tell("waiting", f"{'blocked: ' * bool(job.task.block)}{reason}", None, job.task.id)

    def candidates(self) -> Iterator[Task]:
        """What this run could take now, best first. Notes why it passes over the others."""
        run = self._run
        for task in self._offered():
            if task.key in self.jobs:
                continue
            if reason := self._objection(task):
                run.tally.passed_over[task.key] = reason
            else:
                run.tally.passed_over.pop(task.key, None)
                yield task

    def _claim_next(self, slot: int) -> Job | None:
        run = self._run
        run.workspace.refresh()
        for task in self._apart_first(self.candidates()):
            if task.key not in run.tally.touched and 0 < run.settings.max_tasks <= len(run.tally.touched):
                if not self.jobs:
                    run.end(
                        Ending("max_tasks", f"The limit of {run.settings.max_tasks} task(s) was reached.")
                    )
                return None
            if job := self._claim(task, slot):
                return job
        return None

    def _claim(self, task: Task, slot: int) -> Job | None:
        run, lock = self._run, refs.TASK_LOCKS + task.key
        if not run.workspace.leases.acquire(lock, run.holder, slot):
            return None
        with run.store.locked():
            # Somebody may have finished or claimed it between our look and our lease.
            card = run.store.board.card(task.key)
            if card is None or self._hold(card.task) or self._objection(card.task):
                run.workspace.leases.release(lock)
                return None
            job = self.jobs[task.key] = Job(run, card.task, named=task.key in self._named)
            claimed = e.Claimed(
                Claim(run.holder, True),
                run.terms.target,
                run.target.tip(),
                run.terms.gates,
                run.settings.max_attempts,
            )
            job.record(*entry_edits(run.workspace, task.key), claimed)
        run.tally.touched[task.key] = None
        return job

    def _offered(self) -> Iterator[Task]:
        board = self._run.store.board
        if not self._named:
            return board.ready()
        return (card.task for key in self._named if (card := board.card(key)) and not self._hold(card.task))

    def _hold(self, task: Task) -> str:
        return schedule.hold(task, self._run.store.board.blockers(task), named=task.key in self._named)

    def _objection(self, task: Task) -> str:
        run, named = self._run, task.key in self._named
        if task.state not in WORKABLE:
            return "it needs a plan first"
        if self._tags and not named and self._tags.isdisjoint(tag.lower() for tag in task.definition.tags):
            return f"it has no tag of this run ({run.settings.tag})"
        if task.change and task.target != run.terms.target and not named:
            return f"its work is for {task.target}"
        if task.state == "merge" and run.settings.land == "none":
            return "it is ready to land"
        if task.deferred and self._put_down_at.get(task.key) == run.target.tip():
            return task.deferred
        lease = run.workspace.lease_on(task.key)
        if lease and refs.TASK_LOCKS + task.key not in run.workspace.leases.held:
            return f"it is being worked by {lease.holder}"
        return "" if named else self._missing_dependency(task)

    def _missing_dependency(self, task: Task) -> str:
        """A dependency is released only when its work is in the base that the dependant starts from."""
        run = self._run
        for id in set(task.definition.blocked_by) - self._in_base:
            landing = next((other.landing for other in run.store.index.tasks_with_id(id)), None)
            if (
                landing
                and landing.commit not in run.target.published
                and not (
                    run.repository.is_ancestor(landing.commit, run.target.tip())
                    or run.store.index.has_trailer(run.terms.target, id)
                )
            ):
                return f"it waits for {id}, which landed on {landing.target} as {landing.commit[:7]} and is not in {run.terms.target} here"
            self._in_base.add(id)
        return ""

    def _apart_first(self, tasks: Iterator[Task]) -> Iterator[Task]:
        """Tasks that would touch the same files as a running one come last."""
        busy = [path for job in self.jobs.values() for path in _files(job.task)]
        overlapping: list[Task] = []
        for task in tasks:
            if len(overlapping) < _LOOK_AHEAD and any(
                _overlap(path, other) for path in _files(task) for other in busy
            ):
                overlapping.append(task)
            else:
                yield task
        yield from overlapping


def _files(task: Task) -> list[str]:
    source = task.definition.source
    return [path.removeprefix("./").rstrip("/") for path in source.files] if source else []


def _overlap(one: str, other: str) -> bool:
    return any(a == b or a.startswith(f"{b}/") or fnmatchcase(a, b) for a, b in ((one, other), (other, one)))
