"""Locks that every run in a repository honours, and whose wait a stop ends."""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from gitstate.errors import Interrupted
from gitstate.sandbox.process import Stop

_POLL = 0.01


@contextmanager
def locked(
    path: Path, mode: int, stop: Stop, before_waiting: Callable[[], None] | None = None
) -> Iterator[None]:
    """`mode` is flock's. A blocking call would outlast Ctrl-C by as long as another run holds the lock."""
    with open(path, "ab", buffering=0) as file:
        tries = 0
        while not _try(file, mode):
            tries += 1
            if tries == 2 and before_waiting:  # At the first, another may only be passing a door.
                before_waiting()
            if stop.wait(_POLL):
                raise Interrupted
        yield


def _try(file: BinaryIO, mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class Room:
    """A lock that many hold together, or one alone. Nobody joins while somebody waits to be alone."""

    def __init__(self, path: Path, stop: Stop) -> None:
        self._room, self._door, self._stop = path, path.with_suffix(".door"), stop

    def wait_until_open(self, before_waiting: Callable[[], None] | None = None) -> None:
        with locked(self._door, fcntl.LOCK_EX, self._stop, before_waiting):
            pass

    def is_empty(self) -> bool:
        with open(self._room, "ab", buffering=0) as file:
            return _try(file, fcntl.LOCK_EX)

    @contextmanager
    def together(self, before_waiting: Callable[[], None] | None = None) -> Iterator[None]:
        self.wait_until_open(before_waiting)
        with locked(self._room, fcntl.LOCK_SH, self._stop):
            yield

    @contextmanager
    def alone(self, before_waiting: Callable[[], None] | None = None) -> Iterator[None]:
        with (
            locked(self._door, fcntl.LOCK_SH, self._stop),
            locked(self._room, fcntl.LOCK_EX, self._stop, before_waiting),
        ):
            yield
