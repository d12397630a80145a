"""Landing: finished tasks are stacked on the target, verified together, and land by one fast-forward."""

import fcntl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from gitstate.actions.checkout import InTheWay
from gitstate.actions.completion import complete
from gitstate.model import events as e
from gitstate.model.values import Change, Verification
from gitstate.runner import transplant
from gitstate.runner.context import Interrupted, Run
from gitstate.runner.job import Job
from gitstate.runner.slot import Slot
from gitstate.runner.verifying import check, judge
from gitstate.store.work import save_work

Car = tuple[Job, Change]


def land(slot: Slot, jobs: Sequence[Job]) -> None:
    """Afterwards each job has landed, is deferred, or needs a slot again."""
    run = slot.run
    with _track(run):
        run.workspace.queue.read()
        for job in jobs:
            job.catch_up()
        _land(slot, list(jobs))


def _land(slot: Slot, jobs: list[Job]) -> None:
    run = slot.run
    while jobs := [
        job for job in jobs if job.task.state == "merge" and not (job.must_rebase or job.task.deferred)
    ]:
        if run.stop.is_set():
            raise Interrupted
        tip = run.target.tip()
        cars = _stack(slot, jobs, tip)
        if not cars:
            return None
        last, top = cars[-1]
        result = check(slot, last, top.commit, retry=len(cars) == 1) if run.terms.verify_command else None
        if result and not result.passed and len(cars) == 1:
            last.revise(top)
            if last.task.state == "verify":
                judge(slot, last, result)
                return None
            return last.record(e.WorkRefused(result))
        try:
            if not result or result.passed:
                if _publish(slot, cars, tip, result):
                    return None
                continue
        except InTheWay as cause:
            if len(cars) == 1:
                return last.record(e.Deferred(str(cause)))
        # Halves, so that the culprit is found and the rest land.
        _land(slot, [job for job, _ in cars[: len(cars) // 2]])
        jobs = [job for job, _ in cars[len(cars) // 2 :]]
    return None


def _stack(slot: Slot, jobs: Sequence[Job], tip: str) -> list[Car]:
    cars: list[Car] = []
    is_there = False
    for job in jobs:
        change = transplant.rebase(slot, job, tip, is_there=is_there)
        is_there = change is not None and change is not job.change
        if change is None:
            job.must_rebase = True
        else:
            cars.append((job, change))
            tip = change.commit
    return cars


def _publish(slot: Slot, cars: Sequence[Car], tip: str, result: Verification | None) -> bool:
    run, store = slot.run, slot.run.store
    moved = [(job, change) for job, change in cars if change != job.change]
    events: list[e.Event] = []
    for job, change in moved:
        events.append(e.Revised(change, task=job.task.key))
        if result and change.content != job.change.content:
            batch = "" if result.content == change.content else result.content
            events.append(e.Verified(replace(result, content=change.content, batch=batch), task=job.task.key))
    if events:
        # Logged first, so that the evidence is there even if we die right after the branch moves.
        tasks = store.append(
            events, lambda _: [save_work(store, job.task.key, *job.work_of(change)) for job, change in moved]
        )
        for job, _ in moved:
            job.task = tasks[job.task.key]
    for job, _ in cars:  # A person may have stopped one while the check ran.
        job.task = store.task(job.task.key)
    if any(job.task.state != "merge" for job, _ in cars):
        return False
    run.target.published.update(change.commit for _, change in cars)
    if not run.target.publish(tip, cars[-1][1].commit, [job.task for job, _ in cars]):
        return False
    landed = complete(run.workspace, [(job.task, change.commit) for job, change in cars], run.terms.target)
    for (job, change), task in zip(cars, landed, strict=True):
        job.task = task
        run.tally.landed.append(task)
        run.tell("landed", f"{change.commit[:7]} {task.definition.title}", slot.number, task.id)
    return True


@contextmanager
def _track(run: Run) -> Iterator[None]:
    """One train at a time in a repository, or each would void the other's verification."""
    with open(run.store.folder / "landing", "wb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
