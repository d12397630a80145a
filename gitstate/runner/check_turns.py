"""Letting checks run side by side, up to a limit."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class CheckTurns:
    """Limits how many checks run at once.

    A check that failed gets a second try with no other running, and in the end with no session either.
    """

    def __init__(self, most: int) -> None:
        self.passed: set[str] = set()
        """The contents that have passed the run's verify command."""
        self._most = most
        self._changed = threading.Condition()
        self._door = threading.Lock()
        self._running = 0
        self._sessions = 0
        self._wanting_quiet = 0

    @contextmanager
    def shared(self, before_waiting: Callable[[], None]) -> Iterator[None]:
        if self._door.locked() or self._running >= self._most:
            before_waiting()
        with self._door, self._changed:
            self._changed.wait_for(lambda: self._running < self._most)
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    @contextmanager
    def alone(self, before_waiting: Callable[[], None]) -> Iterator[None]:
        if self._door.locked() or self._running:
            before_waiting()
        with self._door:
            with self._changed:
                self._changed.wait_for(lambda: not self._running)
            yield

    def wait_for_sessions_to_be_allowed(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._wanting_quiet)

    @contextmanager
    def session(self) -> Iterator[None]:
        with self._changed:
            self.wait_for_sessions_to_be_allowed()
            self._sessions += 1
        try:
            yield
        finally:
            with self._changed:
                self._sessions -= 1
                self._changed.notify_all()

    @contextmanager
    def without_sessions(self) -> Iterator[None]:
        """A time in which no session runs. Those under way finish first, and no other starts."""
        with self._changed:
            self._wanting_quiet += 1
            self._changed.wait_for(lambda: not self._sessions)
        try:
            yield
        finally:
            with self._changed:
                self._wanting_quiet -= 1
                self._changed.notify_all()
