"""The one thread that feeds `step`, and the workers that carry out what it orders."""

import math
import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from queue import Empty

from msgspec.structs import replace

from gitstate.actions.transact import conclude_lapsed
from gitstate.errors import GrindError
from gitstate.git.batch import RefUpdate
from gitstate.model.decide import Facts
from gitstate.model.run import messages as m
from gitstate.model.run.state import Schedule, State
from gitstate.model.run.step import step
from gitstate.model.task import Task
from gitstate.runner.context import Run
from gitstate.runner.control import Ending
from gitstate.runner.oversight.watchdog import running_watchdog
from gitstate.runner.scheduling.picker import Picker
from gitstate.runner.scheduling.share import tasks_left
from gitstate.runner.steps import do_step, land_batch
from gitstate.runner.worktrees.recovery import recover
from gitstate.runner.worktrees.slot import Slot
from gitstate.runner.worktrees.slots import open_slot, take_check_slots, take_slots

_LONGEST_SLEEP = 5.0
"""The deadline goes by the wall clock, which runs on while the machine sleeps."""
_SPARE_WORKERS = 4


def grind(run: Run, named: Sequence[Task], finally_do: Callable[[], None] = lambda: None) -> None:
    """Works the queue, until the run has ended and every task is released."""
    config, settings = run.config, run.settings
    if not run.repository.tip(config.target):
        run.repository.ref_writer.commit([RefUpdate(f"refs/heads/{config.target}", "", config.start)])
    run.target.start = ""
    recover(run)
    conclude_lapsed(run.workspace, has_fetched=bool(run.remote))
    run.workspace.screen.learn()  # Before a session can quote an included file in what is logged.
    with ExitStack() as stack:
        if run.claims:
            stack.callback(_share, run)
        stack.callback(finally_do)
        run.tally.slots = sessions = take_slots(run, settings.jobs)
        checks = take_check_slots(run, sessions) if config.has_check_pool else []
        slots = {number: stack.enter_context(open_slot(run, number)) for number in (*sessions, *checks)}
        schedule = Schedule(
            config.policy(named),
            tuple(sessions),
            tuple(checks),
            bool(run.remote),
            settings.watch,
            settings.empty_queue_wait,
            settings.cool,
            settings.heartbeat,
            settings.net_wait,
            settings.net_max_wait,
        )
        coordinator = Coordinator(run, schedule, slots, [task.key for task in named])
        with running_watchdog(run, lambda: coordinator.state.wants_work):
            coordinator.work()


def _share(run: Run) -> None:
    assert run.claims
    try:
        run.claims.finish()
        run.target.follow(run.claims.remote)
    except GrindError as cause:
        run.tell("note", f"{cause}. Push the state later with: git grind sync")


class Coordinator:
    """Owns the run's state. Workers get an effect, and answer with one message whatever happens."""

    def __init__(self, run: Run, schedule: Schedule, slots: Mapping[int, Slot], named: Sequence[str]) -> None:
        self.state = State(schedule)
        self._run = run
        self._slots = slots
        self._picker = Picker(run, schedule.policy, named)
        self._workers = ThreadPoolExecutor(len(slots) + _SPARE_WORKERS, "worker")
        self._bug: BaseException | None = None

    def work(self) -> None:
        with self._workers:
            try:
                self._take_in(m.Tick())
                while not self.state.is_over:
                    self._take_in(self._next_message())
            except BaseException as error:  # Or the sessions would run on, with nobody to hear of them.
                self._run.control.end(Ending("failed", str(error), 1), now=True)
                raise
        if self._bug:
            raise self._bug

    def _take_in(self, message: m.Message) -> None:
        if isinstance(message, m.Finished):
            self._run.tell("idle", "", message.slot)
        elif isinstance(message, m.Released):
            # Any sooner, and a look could claim it again before `step` has forgotten the old claim.
            del self._picker.jobs[message.key]
        self.state, effects = step(self.state, message, time.monotonic())
        for effect in effects:
            self._carry_out(effect)

    def _next_message(self) -> m.Message:
        control = self._run.control
        left = control.time_left()
        sleep = min(self.state.wake_at - time.monotonic(), left if left > 0 else math.inf, _LONGEST_SLEEP)
        try:
            return control.inbox.get(timeout=max(sleep, 0))
        except Empty:
            return m.Tick()

    def _carry_out(self, effect: m.Effect) -> None:
        run, picker = self._run, self._picker
        match effect:
            case m.Look():
                self._start(lambda: self._look(effect), lambda: m.Looked(self._given_up(picker.just_claimed)))
            case m.Do():
                slot, job = self._slots[effect.slot], picker.jobs[effect.key]
                job.has_idle_slot, job.mended_on = effect.is_idle, effect.on
                self._start(
                    lambda: do_step(slot, job, effect.step),
                    lambda: m.Finished(effect.slot, self._given_up([effect.key])),
                )
            case m.LandBatch():
                slot, jobs = self._slots[effect.slot], [picker.jobs[key] for key in effect.keys]
                self._start(
                    lambda: land_batch(slot, jobs),
                    lambda: m.Finished(effect.slot, self._given_up(effect.keys)),
                )
            case m.PutDown():
                self._start(lambda: picker.put_down(effect.key), lambda: m.Released(effect.key))
            case m.Report():
                run.control.extend(effect.waits)
                run.enter(effect.activity, effect.note)
            case m.GiveUp():
                run.control.end(Ending("network", effect.cause, 1))

    def _look(self, look: m.Look) -> m.Looked:
        looked = self._picker.look(look)
        return looked if looked.is_exhausted else replace(looked, left=tasks_left(self._run))

    def _start(self, routine: Callable[[], m.Message], on_failure: Callable[[], m.Message]) -> None:
        control = self._run.control

        def guarded() -> None:
            try:
                message = routine()
            except BaseException as error:
                is_expected = isinstance(error, GrindError | OSError | sqlite3.OperationalError)
                self._bug = self._bug if is_expected else error
                control.end(Ending("failed", str(error) if is_expected else repr(error), 1), now=True)
                message = on_failure()
            control.inbox.put(message)

        self._workers.submit(guarded)

    def _given_up(self, keys: Sequence[str]) -> tuple[m.Standing, ...]:
        return tuple(m.Standing(Facts(self._picker.jobs[key].task), is_interrupted=True) for key in keys)
