"""What the slots of one run share."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from gitstate.actions.workspace import Workspace
from gitstate.agents.process import Stop
from gitstate.model.task import Task
from gitstate.model.usage import Usage
from gitstate.runner.target import LocalTarget
from gitstate.runner.terms import Terms

Kind = Literal["phase", "activity", "landed", "failed", "waiting", "note", "idle"]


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


class Interrupted(Exception):
    """The run is ending, so this task is put down where it is, at no cost to it."""


@dataclass
class Tally:
    landed: list[Task] = field(default_factory=list)
    touched: dict[str, None] = field(default_factory=dict)
    """The keys of the tasks that were taken, in order."""
    passed_over: dict[str, str] = field(default_factory=dict)
    """Why this run does not take a task that is otherwise ready."""
    usage: Usage = field(default_factory=Usage)
    sessions: int = 0
    checks: int = 0


class Run:
    def __init__(
        self, workspace: Workspace, terms: Terms, listeners: Sequence[Callable[[Update], None]]
    ) -> None:
        self.workspace = workspace
        self.settings = workspace.settings
        self.store = workspace.store
        self.repository = workspace.repository
        self.terms = terms
        self.target = LocalTarget(workspace, terms.target)
        self.holder = f"git grind run on {os.uname().nodename} (pid {os.getpid()})"
        self.started = time.time()
        self.deadline = self.started + self.settings.time_limit
        self.tally = Tally()
        self.ending: Ending | None = None
        """Once set, no task and no session is started."""
        self.stop = Stop()
        """Once set, whatever is running is ended too."""
        self.changed = threading.Condition()
        """Guards what the slots share, and wakes them."""
        self.passes: set[str] = set()
        self.failing_base: tuple[str, Ending] | None = None
        self.checks = Turns()
        self.listeners = list(listeners)

    def tell(self, kind: Kind, text: str, slot: int | None = None, task: str = "") -> None:
        for listener in self.listeners:
            listener(Update(kind, text, slot, task))

    def end(self, ending: Ending, *, now: bool = False) -> None:
        if self.ending is None or (ending.exit_code and not self.ending.exit_code):
            self.ending = ending
        if now:
            self.stop.set()
        with self.changed:
            self.changed.notify_all()

    def halt(self, reason: str, text: str) -> Interrupted:
        """Ends the run as failed. The caller raises what it returns."""
        self.end(Ending(reason, text, 1))
        return Interrupted()

    def time_left(self) -> float:
        left = self.deadline - time.time()
        if left <= 0:
            self.end(Ending("deadline_expired", "The time limit was reached."))
        return left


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
