"""When a run ends: its deadline, and the orders and failures that end it sooner."""

import math
import threading
import time
from queue import SimpleQueue
from typing import NamedTuple

from gitstate.errors import Interrupted
from gitstate.model.run.messages import Closed, Message
from gitstate.runner.oversight.deadline import local_time, next_moment
from gitstate.sandbox.process import Stop
from gitstate.settings import Settings


class Ending(NamedTuple):
    """Why a run ended."""

    reason: str
    """One word, for programs."""
    text: str
    exit_code: int = 0


STOPPED = Ending("stopped", "Stopped on request. Unfinished work is saved.")


class Control:
    """A run's deadline, and the means to end the run early.

    Any thread, or a signal handler, may end the run. The coordinator hears of it through `inbox`.
    """

    def __init__(self, settings: Settings, asked_at: float | None = None) -> None:
        """`asked_at` is when the command was given, if another process took it."""
        self.inbox: SimpleQueue[Message] = SimpleQueue()
        self.started = self._waited_until = time.time()
        self.until = next_moment(*settings.until, asked_at or self.started) if settings.until else math.inf
        """No wait moves the deadline past this."""
        self.deadline = min(self.started + settings.time_limit, self.until)
        if settings.until and settings.lookup(Settings.time_limit)[1] == "default":
            self.deadline = self.until
        self.winding_down: Ending | None = None
        """Once set, no task is started, and those under way are finished."""
        self.ending: Ending | None = None
        """Once set, no task and no session is started."""
        self.stop = Stop()
        """Once set, whatever is running is ended too."""
        self.last_word: tuple[str, Ending] | None = None
        """The ending to give if the run runs out of work while the target's tip is still this commit."""
        self._ended = Stop()
        self._lock = threading.Lock()

    @property
    def is_closed(self) -> bool:
        return bool(self.ending or self.winding_down)

    @property
    def has_failed(self) -> bool:
        return bool(self.ending and self.ending.exit_code)

    def end(self, ending: Ending, *, now: bool = False) -> None:
        if self.ending is None or ending.exit_code > self.ending.exit_code:
            self.ending = ending
        self._ended.set()
        if now:
            self.stop.set()
        self.inbox.put(Closed(now))

    def halt(self, reason: str, text: str) -> Interrupted:
        """Ends the run as failed. The caller raises what it returns."""
        self.end(Ending(reason, text, 1))
        return Interrupted()

    def wind_down(self, ending: Ending) -> None:
        self.winding_down = self.winding_down or ending
        self.inbox.put(Closed())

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
            self.time_left()

    def time_left(self) -> float:
        """Ends the run if there is none."""
        left = self.deadline - time.time()
        if left <= 0 and not self.ending:
            limit = f"deadline, {local_time(self.until)}," if self.deadline == self.until else "time limit"
            self.end(Ending("deadline_expired", f"The {limit} was reached."))
        return left
