"""Letting checks run side by side, up to a limit."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class CheckTurns:
    """A check that failed gets a second try with no other running."""

    def __init__(self, most: int) -> None:
        self.passed: set[str] = set()
        """The contents that have passed the run's verify command."""
        self._most = most
        self._changed = threading.Condition()
        self._door = threading.Lock()
        self._running = 0

    @contextmanager
    def shared(self) -> Iterator[None]:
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
    def alone(self) -> Iterator[None]:
        with self._door:
            with self._changed:
                self._changed.wait_for(lambda: not self._running)
            yield
