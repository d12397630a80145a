"""The run: a thread for each slot and, with several, one more that lands their work."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from gitstate.errors import GrindError
from gitstate.git.batch import RefUpdate
from gitstate.model.apply import Refused
from gitstate.model.task import Task
from gitstate.runner import train
from gitstate.runner.context import Ending, Interrupted, Run
from gitstate.runner.dispatch import Dispatcher
from gitstate.runner.job import Job
from gitstate.runner.recovery import recover, slot_lock, tidy
from gitstate.runner.slot import Slot
from gitstate.runner.steps import WORKABLE, drive
from gitstate.store import refs

# The landing worktree is numbered clear of the slots, since checks choose their ports by that number.
TRAIN_OFFSET = 100
MAX_JOBS = 64


def grind(run: Run, named: Sequence[Task], start: str) -> None:
    """Returns when the run has ended and every task is put down."""
    if not run.repository.tip(run.terms.target):
        run.repository.ref_writer.commit([RefUpdate(f"refs/heads/{run.terms.target}", "", start)])
    recover(run)
    with ExitStack() as stack:
        slots = [stack.enter_context(hold_slot(run, number)) for number in take_slots(run, run.settings.jobs)]
        crew = _Crew(run, Dispatcher(run, named), len(slots))
        threads = [crew.start(crew.work, slot) for slot in slots]
        if len(slots) > 1:
            number = slots[0].number + TRAIN_OFFSET
            run.workspace.leases.acquire(slot_lock(run, number), run.holder, number)
            threads.append(crew.start(crew.land, stack.enter_context(hold_slot(run, number))))
        for thread in threads:
            thread.join()
        crew.finish()


def take_slots(run: Run, wanted: int) -> list[int]:
    """The lowest free ones."""
    if not 1 <= wanted <= MAX_JOBS:
        raise GrindError(f"--jobs takes 1 to {MAX_JOBS}")
    limit = min(run.settings.max_instances or TRAIN_OFFSET, TRAIN_OFFSET)
    numbers: list[int] = []
    for number in range(limit):
        if len(numbers) == wanted:
            break
        if run.workspace.leases.acquire(slot_lock(run, number), run.holder, number):
            numbers.append(number)
    if not numbers:
        run.store.refresh()
        holders = (
            f"  slot {lease.slot}: {lease.holder}"
            for _, lease in run.workspace.leases.live(refs.SLOT_LOCKS)
            if lease.slot < limit
        )
        raise GrindError(
            "\n".join((f"all {limit} slot(s) are taken; raise TG_MAX_INSTANCES to have more", *holders))
        )
    if len(numbers) < wanted:
        run.tell("note", f"only {len(numbers)} slot(s) are free, of the {limit} that TG_MAX_INSTANCES allows")
    return numbers


@contextmanager
def hold_slot(run: Run, number: int) -> Iterator[Slot]:
    slot = Slot(run, number)
    (slot.folder / "busy").touch()
    try:
        yield slot
    finally:
        tidy(slot)
        (slot.folder / "busy").unlink(missing_ok=True)
        run.workspace.leases.release(slot_lock(run, number))


class _Crew:
    def __init__(self, run: Run, dispatcher: Dispatcher, slots: int) -> None:
        self._run = run
        self._dispatcher = dispatcher
        self._has_train = slots > 1
        self._working = slots
        self._platform: list[Job] = []
        self._error: BaseException | None = None

    def start(self, routine: Callable[[Slot], None], slot: Slot) -> threading.Thread:
        def guarded() -> None:
            try:
                routine(slot)
            except (GrindError, OSError) as error:
                self._run.end(Ending("failed", str(error), 1), now=True)
            except BaseException as error:
                self._error = error
                self._run.end(Ending("failed", repr(error), 1), now=True)
            finally:
                with self._run.changed:
                    self._working -= routine == self.work
                    self._run.changed.notify_all()

        thread = threading.Thread(target=guarded, name=f"slot {slot.number}")
        thread.start()
        return thread

    def work(self, slot: Slot) -> None:
        run = self._run
        while True:
            with run.changed:
                job = self._dispatcher.take(slot.number)
            if job is None:
                return
            try:
                is_ready = drive(slot, job) and run.settings.land != "none"
            except (Interrupted, Refused):  # Refused: somebody blocked or ended the task meanwhile.
                is_ready = False
                tidy(slot)
            if is_ready and not self._has_train:
                self._land(slot, [job])
                continue
            with run.changed:
                if is_ready:
                    self._platform.append(job)
                    run.changed.notify_all()
                else:
                    self._dispatcher.put_down(job)

    def land(self, slot: Slot) -> None:
        run = self._run
        while True:
            with run.changed:
                run.changed.wait_for(lambda: self._platform or not self._working or run.stop.is_set())
                if not self._platform or run.stop.is_set():
                    return
                jobs, self._platform = self._platform, []
            self._land(slot, jobs)
            run.tell("idle", "", slot.number)

    def finish(self) -> None:
        with self._run.changed:
            for job in list(self._dispatcher.jobs.values()):
                self._dispatcher.put_down(job)
        if self._error:
            raise self._error

    def _land(self, slot: Slot, jobs: list[Job]) -> None:
        try:
            train.land(slot, jobs)
        except Interrupted:
            return
        except Refused:
            for job in jobs:
                job.task = self._run.store.task(job.task.key)
        with self._run.changed:
            for job in jobs:
                if job.task.state in WORKABLE and not (job.task.deferred or job.task.frozen):
                    self._dispatcher.returned.append(job)
                else:
                    self._dispatcher.put_down(job)
            self._run.changed.notify_all()
