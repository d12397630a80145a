"""The run: a thread for each slot and, with several, one more that lands their work."""

import sqlite3
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress

from gitstate.errors import GrindError
from gitstate.git.batch import RefUpdate
from gitstate.model.apply import Refused
from gitstate.model.task import Task
from gitstate.runner.context import Ending, Interrupted, Run
from gitstate.runner.job import Job
from gitstate.runner.landing import train
from gitstate.runner.landing.handing_back import hand_back
from gitstate.runner.oversight.lookout import keeping_watch
from gitstate.runner.scheduling.claims import LeaseLost
from gitstate.runner.scheduling.dispatch import Dispatcher
from gitstate.runner.steps import can_go_on, drive
from gitstate.runner.worktrees.recovery import recover, tidy
from gitstate.runner.worktrees.slot import Slot
from gitstate.runner.worktrees.slots import hold_slot, take_slots
from gitstate.store.refs import TRAIN_OFFSET


def grind(run: Run, named: Sequence[Task], finally_do: Callable[[], None] = lambda: None) -> None:
    """Returns when the run has ended and every task is put down."""
    if not run.repository.tip(run.config.target):
        run.repository.ref_writer.commit([RefUpdate(f"refs/heads/{run.config.target}", "", run.config.start)])
    run.target.start = ""
    recover(run)
    if run.settings.land == "pull-request":
        from gitstate.runner.pull_requests import follow_requests

        follow_requests(run, [task.key for task in named])
    with ExitStack() as stack:
        if run.claims:
            stack.callback(_share, run)
        stack.callback(finally_do)
        run.slots = take_slots(run, run.settings.jobs)
        slots = [stack.enter_context(hold_slot(run, number)) for number in run.slots]
        crew = _Crew(run, Dispatcher(run, named), len(slots))
        routines = [(crew.work, slot) for slot in slots]
        if len(slots) > 1:
            routines.append((crew.land, stack.enter_context(hold_slot(run, run.slots[0] + TRAIN_OFFSET))))
        with keeping_watch(run, crew.nudge):
            for thread in [crew.start(routine, slot) for routine, slot in routines]:
                thread.join()
        crew.finish()


def _share(run: Run) -> None:
    assert run.claims
    try:
        run.claims.finish()
        run.target.follow(run.claims.remote)
    except GrindError as cause:
        run.tell("note", f"{cause}. Push the state later with: git grind sync")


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
            except (GrindError, OSError, sqlite3.OperationalError) as error:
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

    def nudge(self) -> None:
        with self._run.changed:
            self._dispatcher.nudge()

    def work(self, slot: Slot) -> None:
        run = self._run
        while True:
            # A lone slot lands each task before it takes the next, unless it was asked for one batch.
            if not self._has_train and not run.config.is_merge:
                self._land(slot)
            with run.changed:
                job = self._dispatcher.take(slot.number, wait=self._has_train or not self._platform)
            if job:
                self._work_on(slot, job)
            elif self._has_train or not self._platform or run.stop.is_set():
                return
            else:
                self._land(slot)

    def land(self, slot: Slot) -> None:
        run = self._run
        while self._working and not run.stop.is_set():
            with run.changed:
                run.changed.wait_for(lambda: self._platform or not self._working or run.stop.is_set())
            self._land(slot)
            run.tell("idle", "", slot.number)

    def finish(self) -> None:
        with self._run.changed:
            for job in list(self._dispatcher.jobs.values()):
                with suppress(GrindError, OSError):  # As on a full disk. The next run frees it.
                    self._dispatcher.put_down(job)
        if self._error:
            raise self._error

    def _work_on(self, slot: Slot, job: Job) -> None:
        run, is_ready = self._run, False
        try:
            is_ready = drive(slot, job) and not _settle_without_landing(slot, job)
        except LeaseLost as cause:
            run.tell("waiting", str(cause), slot.number, job.task.id)
        except (Interrupted, Refused):  # Refused: somebody blocked or ended the task meanwhile.
            pass
        tidy(slot)
        if job.task.state in ("human_review", "merge", "commit") and not is_ready:
            run.stalls.progress()
        with run.changed:
            if is_ready:
                self._platform.append(job)
                run.changed.notify_all()
            else:
                self._dispatcher.put_down(job)
        if run.settings.cool and not is_ready:
            self._cool_down()

    def _land(self, slot: Slot) -> None:
        run = self._run
        with run.changed:
            jobs, self._platform = self._platform, []
        if not jobs:
            return
        is_interrupted = False
        try:
            train.land(slot, jobs)
        except Interrupted:
            is_interrupted = True
        except (Refused, LeaseLost):
            for job in jobs:
                job.task = run.store.task(job.task.key)
        with run.changed:
            for job in jobs:
                if can_go_on(job) and not (is_interrupted or job.is_lost()):
                    self._dispatcher.returned.append(job)
                else:
                    self._dispatcher.put_down(job)
            run.changed.notify_all()
        if run.settings.cool and not self._has_train:
            self._cool_down()

    def _cool_down(self) -> None:
        self._run.enter("cooldown")
        self._run.wait(self._run.settings.cool)


def _settle_without_landing(slot: Slot, job: Job) -> bool:
    settings = job.run.settings
    if settings.commit_policy == "none":
        hand_back(slot, job)
    elif settings.land == "pull-request":
        from gitstate.runner.pull_requests import open_pull_request

        open_pull_request(slot, job)
    return settings.commit_policy == "none" or settings.land in ("none", "pull-request")
