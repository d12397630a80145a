"""What the adapters of CLIs that print JSON lines have in common."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import msgspec

from gitstate.agents.backend import Failure, Reader

LINE_LIMIT = 1 << 23

Event = dict[str, Any]


class EventReader(Reader):
    """Lines that are not JSON objects, or longer than `LINE_LIMIT`, reach only the transcript."""

    def __init__(self) -> None:
        super().__init__()
        self.running_tools: set[str] = set()
        self._line = bytearray()
        self._has_spoken = False

    @abstractmethod
    def read(self, event: Event) -> None: ...

    def feed(self, chunk: bytes) -> Iterator[None]:
        for piece in chunk.splitlines(keepends=True):
            if len(self._line) <= LINE_LIMIT:
                self._line += piece
            if piece.endswith(b"\n") and self._end_line():
                yield

    def close(self, code: int) -> None:
        self._end_line()
        if not self._has_spoken and code > 0:
            self.fail(Failure.unavailable, "")

    def is_working(self, pid: int) -> bool:
        return bool(self.running_tools)

    def carry_on(self) -> None:
        """The model replied, so any earlier error or result is out of date."""
        self.finished, self.failure, self.detail, self.resets_at = False, None, "", None

    def fail(self, failure: Failure, detail: str) -> None:
        self.failure, self.detail = failure, detail

    def show_tool(self, name: str, arguments: object) -> None:
        known = ("command", "file_path", "filePath", "path", "pattern", "url", "description")
        subject = next(filter(None, (text(arguments, key) for key in known)), "")
        self.activity = f"{name}: {subject}" if subject else name

    def _end_line(self) -> bool:
        line, self._line = self._line, bytearray()
        try:
            event = msgspec.json.decode(line, type=Event)
        except (ValueError, msgspec.DecodeError, RecursionError):
            return False
        self._has_spoken = True
        self.read(event)
        return True


def field(value: object, *path: str) -> object:
    """What lies at a path of keys, or None. CLIs change their events between versions."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text(value: object, *path: str) -> str:
    return found if isinstance(found := field(value, *path), str) else ""


def number(value: object, *path: str) -> float | None:
    return found if isinstance(found := field(value, *path), int | float) else None


def count(value: object, *keys: str) -> int:
    """The sum of the numbers under these keys."""
    return sum(int(number(value, key) or 0) for key in keys)
