"""What a run tells whoever is listening: the terminal, its log, the status file and notices."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from gitstate.agents.backend import Outcome
from gitstate.model.run.messages import Activity
from gitstate.model.time_use import Use

Kind = Literal["phase", "activity", "landed", "failed", "waiting", "needs_you", "note", "idle", "state"]


class Update(NamedTuple):
    """One piece of news. The text of a "state" is an `Activity`."""

    kind: Kind
    text: str
    slot: int | None = None
    task: str = ""
    is_repeat: bool = False
    """A task needs a person for the same thing as before this run took it."""


@dataclass
class Tally:
    """What a run has done so far."""

    landed: list[str] = field(default_factory=list)
    """The tasks' keys, since thousands of whole tasks would take much memory."""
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
    slots: list[int] = field(default_factory=list)
    seconds: dict[Use, float] = field(default_factory=dict)
    """Added up over the slots."""
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def count_session(self, outcome: Outcome) -> None:
        with self._lock:
            self.sessions += 1
            self.last_session = outcome
        self.spend("sessions", outcome.seconds)

    def spend(self, use: Use, seconds: float) -> None:
        with self._lock:
            self.seconds[use] = self.seconds.get(use, 0) + seconds

    def count_check(self) -> None:
        with self._lock:
            self.checks += 1

    def may_begin_slice(self, name: str, most: int) -> bool:
        with self._lock:
            if name not in self.slices and len(self.slices) >= most:
                return False
            self.slices.add(name)
            return True


class Updates:
    """Passes news on to the listeners.

    Never tell any under the store's lock: a listener may be waiting for that while it holds its own.
    """

    def __init__(self, redact: Callable[[str], str]) -> None:
        self._redact = redact
        self.listeners: list[Callable[[Update], None]] = []
        self._activity: Activity = "starting"

    def tell(
        self, kind: Kind, text: str, slot: int | None = None, task: str = "", *, is_repeat: bool = False
    ) -> None:
        if kind not in ("state", "phase"):  # The others may quote an agent, and a terminal may be a CI log.
            text = self._redact(text)
        for listener in list(self.listeners):
            listener(Update(kind, text, slot, task, is_repeat))

    def enter(self, activity: Activity, note: str = "") -> None:
        """The note is given only if the run was doing something else."""
        if note and activity != self._activity:
            self.tell("note", note)
        self._activity = activity
        self.tell("state", activity)
