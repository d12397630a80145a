"""What the slots of one run share."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from gitstate.actions.prompts import prompt_text
from gitstate.actions.remote.sharing import open_remote
from gitstate.actions.workspace import Workspace
from gitstate.agents.backend import Outcome
from gitstate.errors import GrindError
from gitstate.model.task import Task
from gitstate.runner.config import RunConfig
from gitstate.runner.landing.target import LocalTarget, RemoteTarget
from gitstate.runner.oversight.daily_budget import DailyBudget
from gitstate.runner.oversight.deadline import local_time, next_moment
from gitstate.runner.oversight.limits import Meter, StallDetector
from gitstate.runner.oversight.steering import Steering
from gitstate.runner.providers.agents import Roster
from gitstate.runner.scheduling.claims import SharedClaims
from gitstate.sandbox.process import Stop
from gitstate.settings import Settings
from gitstate.store.remote import Remote

_PROMPTS = ("work", "proposal", "message", "review", "plan", "plan-review", "sweep", "triage")
Kind = Literal["phase", "activity", "landed", "failed", "waiting", "needs_you", "note", "idle", "state"]


class Update(NamedTuple):
    kind: Kind
    text: str
    slot: int | None = None
    task: str = ""


class Ending(NamedTuple):
    reason: str
    """One word, for programs."""
    text: str
    exit_code: int = 0


STOPPED = Ending("stopped", "Stopped on request. Unfinished work is saved.")


class Interrupted(Exception):
    """The task is put down where it is, at no cost to it."""


@dataclass
class Tally:
    landed: list[Task] = field(default_factory=list)
    landed_earlier: int = 0
    """Before the run was resumed."""
    touched: dict[str, None] = field(default_factory=dict)
    """The keys of the tasks that were taken, in order."""
    passed_over: dict[str, str] = field(default_factory=dict)
    """Why this run does not take a task that is otherwise ready."""
    started_sessions: int = 0
    sessions: int = 0
    last_session: Outcome | None = None
    checks: int = 0
    slices: set[str] = field(default_factory=set)
    """Those that were begun, as a task's key and a slice's id."""


class Run:
    def __init__(self, workspace: Workspace, config: RunConfig, asked_at: float | None = None) -> None:
        """`asked_at` is when the command was given, if another process took it."""
        self.workspace = workspace
        self.settings = settings = workspace.settings
        self.store = workspace.store
        self.repository = workspace.repository
        self.config = config
        self.holder = f"git grind run on {os.uname().nodename} (pid {os.getpid()})"
        self.started = self._waited_until = time.time()
        self.until = next_moment(*settings.until, asked_at or self.started) if settings.until else math.inf
        """No wait moves the deadline past this."""
        self.deadline = min(self.started + settings.time_limit, self.until)
        if settings.until and settings.lookup(Settings.time_limit)[1] == "default":
            self.deadline = self.until
        self.phase = "startup"
        """In the words of taskgrind's status file."""
        self.slots: list[int] = []
        self.has_idle_slots = False
        self.winding_down: Ending | None = None
        """Once set, no task is started, and those under way are finished."""
        self.ending: Ending | None = None
        """Once set, no task and no session is started."""
        self.stop = Stop()
        """Once set, whatever is running is ended too."""
        self.last_word: tuple[str, Ending] | None = None
        """The ending to give if the run runs out of work while the target's tip is still this commit."""
        self.changed = threading.Condition()
        """Guards the handing out of tasks, and wakes the slots."""
        self.listeners: list[Callable[[Update], None]] = []
        self.tally = Tally()
        self.passes: set[str] = set()
        self.checks = Turns()
        self.prompts = {name: prompt_text(workspace, name) for name in _PROMPTS}
        self.roster = Roster(workspace, config.sandbox)
        self.meter = Meter(settings)
        self.daily_budget = DailyBudget(
            workspace.folder, applies=settings.budget is None and settings.token_budget is None
        )
        self.stalls = StallDetector(settings)
        self.steering = Steering(self)
        self.claims = SharedClaims(self, open_remote(workspace)) if settings.remote else None
        self.target = self._choose_target()
        self._ended = Stop()
        self._lock = threading.Lock()

    def tell(self, kind: Kind, text: str, slot: int | None = None, task: str = "") -> None:
        for listener in self.listeners:
            listener(Update(kind, text, slot, task))

    def enter(self, phase: str, note: str = "") -> None:
        if note and phase != self.phase:
            self.tell("note", note)
        self.phase = phase
        self.tell("state", phase)

    def count_session(self, outcome: Outcome) -> None:
        with self._lock:
            self.tally.sessions += 1
            self.tally.last_session = outcome
        self.enter("session_complete")

    def count_check(self) -> None:
        with self._lock:
            self.tally.checks += 1

    def end(self, ending: Ending, *, now: bool = False) -> None:
        if self.ending is None or ending.exit_code > self.ending.exit_code:
            self.ending = ending
        self._ended.set()
        if now:
            self.stop.set()
        threading.Thread(
            target=self.wake
        ).start()  # The caller may be a signal handler, or hold another lock.

    def wake(self) -> None:
        with self.changed:
            self.changed.notify_all()

    def halt(self, reason: str, text: str) -> Interrupted:
        """Ends the run as failed. The caller raises what it returns."""
        self.end(Ending(reason, text, 1))
        return Interrupted()

    def stop_on_request(self, *, now: bool) -> None:
        """Unless it is to be now, the tasks under way are finished first."""
        if now:
            self.end(STOPPED, now=True)
        elif not self.winding_down:
            self.wind_down(STOPPED)
            self.tell("note", "stopping once the tasks under way are finished")

    def wind_down(self, ending: Ending) -> None:
        self.winding_down = self.winding_down or ending
        threading.Thread(target=self.wake).start()

    def may_begin_slice(self, name: str) -> bool:
        with self._lock:
            if name not in self.tally.slices and len(self.tally.slices) >= self.settings.max_slices:
                return False
            self.tally.slices.add(name)
            return True

    def extend(self, seconds: float) -> None:
        """Time in which nothing can be done is added to the deadline, once, however many slots wait."""
        with self._lock:
            now = time.time()
            until = max(self._waited_until, now + seconds)
            self.deadline = min(self.deadline + until - max(self._waited_until, now), self.until)
            self._waited_until = until

    def wait(self, seconds: float) -> None:
        self.extend(seconds)
        until = min(time.time() + seconds, self.until)
        # By the wall clock, which goes on while the machine sleeps.
        while (left := until - time.time()) > 0 and not self._ended.wait(min(left, 0.5)):
            if self.winding_down:
                self.end(self.winding_down)
        if time.time() >= self.until:
            self.time_left()  # It ends the run.

    @property
    def remote(self) -> Remote | None:
        if self.claims:
            return self.claims.remote
        return self.target.remote if isinstance(self.target, RemoteTarget) else None

    def fetch(self) -> None:
        if self.claims:
            self.claims.fetch()
        elif self.remote:
            self.remote.fetch(self.config.target, state=False)

    def time_left(self) -> float:
        left = self.deadline - time.time()
        if left <= 0 and not self.ending:
            limit = f"deadline, {local_time(self.until)}," if self.deadline == self.until else "time limit"
            self.end(Ending("deadline_expired", f"The {limit} was reached."))
        return left

    def _choose_target(self) -> LocalTarget:
        workspace, config = self.workspace, self.config
        if self.settings.land not in ("push", "pull-request"):
            return LocalTarget(workspace, config.target, config.start)
        name = self.settings.remote or self.repository.remote_of(config.target)
        if not name:
            raise GrindError(
                f"--land {self.settings.land} needs a remote; add one with: git remote add origin URL"
            )
        return RemoteTarget(workspace, config.target, config.start, open_remote(workspace, name))


class Turns:
    """Checks run side by side, but one that failed gets a second try with no other running."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._door = threading.Lock()
        self._running = 0

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self._door, self._changed:
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._door:
            with self._changed:
                self._changed.wait_for(lambda: not self._running)
            yield
