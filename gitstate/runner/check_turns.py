"""Letting checks run side by side, up to a limit."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from gitstate.runner.file_locks import Room
from gitstate.sandbox.process import Stop


class CheckTurns:
    """Limits how many of a run's checks run at once.

    A check that failed gets a second try with no other running, and in the end with no session either. That
    goes for all the runs in the repository.
    """

    def __init__(self, most: int, folder: Path, stop: Stop) -> None:
        self.passed: set[str] = set()
        """The contents that have passed the run's verify command."""
        self._places = threading.Semaphore(most)
        self._checks = Room(folder / "checking", stop)
        self._sessions = Room(folder / "working", stop)

    @contextmanager
    def shared(self, before_waiting: Callable[[], None]) -> Iterator[None]:
        if not self._places.acquire(blocking=False):
            before_waiting()
            self._places.acquire()
        try:
            with self._checks.together(before_waiting):
                yield
        finally:
            self._places.release()

    def alone(self, before_waiting: Callable[[], None]) -> AbstractContextManager[None]:
        return self._checks.alone(before_waiting)

    def wait_for_sessions_to_be_allowed(self) -> None:
        self._sessions.wait_until_open()

    def session(self) -> AbstractContextManager[None]:
        return self._sessions.together()

    def has_sessions(self) -> bool:
        return not self._sessions.is_empty()

    def without_sessions(self) -> AbstractContextManager[None]:
        """A time in which no session runs. Those under way finish first, and no other starts."""
        return self._sessions.alone()
