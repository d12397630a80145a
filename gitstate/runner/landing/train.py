"""Landing: finished tasks are stacked on the target, verified together, and land by one fast-forward."""

import fcntl
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from gitstate.actions.checkout import InTheWay
from gitstate.actions.completion import complete
from gitstate.model import events as e
from gitstate.model.apply import apply
from gitstate.model.task import Task
from gitstate.model.values import Change, Verification
from gitstate.runner.context import Ending, Interrupted, Run
from gitstate.runner.job import Car, Job
from gitstate.runner.landing import transplant
from gitstate.runner.landing.target import Refusal, RemoteTarget
from gitstate.runner.stages import screening
from gitstate.runner.stages.reviewing import review_together
from gitstate.runner.stages.verifying import check, judge
from gitstate.runner.worktrees.slot import Slot
from gitstate.store.remote import Unreachable
from gitstate.store.work import save_work

_AFTER_REFUSAL = (
    "The work is kept; the next run pushes it. For a protected branch: git grind run --land pull-request"
)


def land(slot: Slot, jobs: Sequence[Job]) -> None:
    """Afterwards each job has landed, is deferred, or needs a slot again."""
    run, down_since = slot.run, 0.0
    with _track(run):
        run.workspace.queue.read()
        while True:
            try:
                if isinstance(run.target, RemoteTarget):
                    run.fetch()
                for job in jobs:
                    job.catch_up()
                return _land(slot, list(jobs))
            except Unreachable as cause:
                down_since = down_since or time.monotonic()
                waited = time.monotonic() - down_since
                if (
                    waited >= run.settings.net_max_wait
                    or (run.ending and waited > run.settings.net_wait)
                    or run.stop.is_set()
                ):
                    raise run.halt("network", str(cause)) from None
                run.enter("waiting_for_network", f"{cause}; waiting for it")
                pause = min(max(waited / 2, 0.5), run.settings.net_wait)
                run.extend(pause)
                run.stop.wait(pause)


def _land(slot: Slot, jobs: list[Job]) -> None:
    run = slot.run
    while jobs := [job for job in jobs if _is_to_land(slot, job)]:
        if run.stop.is_set():
            raise Interrupted
        tip = run.target.tip()
        cars = _stack(slot, jobs, tip)
        if not cars:
            return
        last, top = cars[-1]
        result = check(slot, last, top.commit, retry=len(cars) == 1) if run.config.verify_command else None
        if result and not result.passed and len(cars) == 1:
            last.revise(top)
            judge(slot, last, result)
            return
        try:
            if not result or result.passed:
                if _are_approved(slot, cars, tip) and _publish(slot, cars, tip, result):
                    return
                continue
        except Refusal as cause:
            for job, _ in cars:
                job.record(e.Deferred(str(cause)))
            run.last_word = (
                tip,
                Ending("push_refused", f"{cause}\n{_AFTER_REFUSAL}", 1),
            )
            return
        except InTheWay as cause:
            if len(cars) == 1:
                last.record(e.Deferred(str(cause)))
                return
        # Halves, so that the culprit is found and the rest land.
        _land(slot, [job for job, _ in cars[: len(cars) // 2]])
        jobs = [job for job, _ in cars[len(cars) // 2 :]]


def _is_to_land(slot: Slot, job: Job) -> bool:
    run, key = slot.run, job.task.key
    if job.is_cleared and job.change.base != run.target.tip():
        run.target.notice_landing(key)
        job.task = run.store.task(key)
        if job.task.landing and job.task.landing.commit in run.target.published:
            _count(slot, job.task)
    job.heed_remote_edits()
    return job.is_cleared and not (job.must_rebase or job.task.deferred or job.is_lost() or job.is_held())


def _are_approved(slot: Slot, cars: Sequence[Car], tip: str) -> bool:
    return len(cars) == 1 or not slot.run.config.reviews_batches or review_together(slot, cars, tip)


def _stack(slot: Slot, jobs: Sequence[Job], tip: str) -> list[Car]:
    cars: list[Car] = []
    is_there = False
    for job in jobs:
        change = transplant.rebase(slot, job, tip, is_there=is_there)
        if change and screening.findings(job, change.base, change.commit):
            change = None  # It may only clash with one ahead. A slot judges it again once those have landed.
        is_there = change is not None and change is not job.change
        if change is None:
            job.must_rebase = True
        else:
            cars.append((job, change))
            tip = change.commit
    return cars


def _publish(slot: Slot, cars: Sequence[Car], tip: str, result: Verification | None) -> bool:
    run, store = slot.run, slot.run.store
    if result and result.seconds:  # A person may have edited or stopped one while the check ran.
        run.workspace.queue.read()
        for job, _ in cars:
            job.catch_up()
    with store.locked():
        for job, _ in cars:
            job.task = store.task(job.task.key)
        if not all(job.is_cleared and not job.is_held() for job, _ in cars):
            return False
        # Logged first, so that the evidence is there even if we die right after the branch moves.
        if events := [event for job, change in cars for event in _evidence(job, change, result)]:
            moved = [(job, change) for job, change in cars if change != job.change]
            tasks = store.append(
                events,
                lambda _: [save_work(store, job.task.key, *job.work_of(change)) for job, change in moved],
            )
            for job, _ in cars:
                job.task = tasks.get(job.task.key, job.task)
    if not (all(job.is_cleared for job, _ in cars) and _move_target(run, cars, tip)):
        return False
    landed = complete(run.workspace, [(job.task, change.commit) for job, change in cars], run.config.target)
    for (job, _), task in zip(cars, landed, strict=True):
        job.task = task
        _count(slot, task)
    return True


def _count(slot: Slot, task: Task) -> None:
    assert task.landing
    slot.run.tally.landed.append(task)
    slot.run.stalls.progress()
    slot.run.tell("landed", f"{task.landing.commit[:7]} {task.definition.title}", slot.number, task.id)


def _evidence(job: Job, change: Change, result: Verification | None) -> Iterator[e.Event]:
    revised = e.Revised(change, task=job.task.key)
    if change != job.change:
        yield revised
    if result and apply(job.task, revised).state == "verify":
        batch = "" if result.content == change.content else result.content
        yield e.Verified(replace(result, content=change.content, batch=batch), task=job.task.key)


def _move_target(run: Run, cars: Sequence[Car], tip: str) -> bool:
    claims, tasks, top = run.claims, [job.task for job, _ in cars], cars[-1][1].commit
    keys = [task.key for task in tasks]
    run.target.published.update(change.commit for _, change in cars)
    if claims and isinstance(run.target, RemoteTarget):
        with claims.landing(keys):
            return run.target.publish(tip, top, tasks, claims.fence(keys))
    return (not claims or claims.renew(keys)) and run.target.publish(tip, top, tasks, ())


@contextmanager
def _track(run: Run) -> Iterator[None]:
    """One train at a time in a repository, or each would void the other's verification."""
    with open(run.store.folder / "landing", "wb") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:  # A blocking call would outlast Ctrl-C by the other train's whole check.
                if run.stop.wait(0.02):
                    raise Interrupted from None
        yield
