"""What the adapters of CLIs that print JSON lines have in common."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Literal

import msgspec

from gitstate.agents.backend import DETAIL_LIMIT, Failure, Reader
from gitstate.agents.causes import classify

LINE_LIMIT = 1 << 23
_MAX_NUMBER = 1 << 36
_PATCHED_FILE = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.{1,4096}?)(?:\n|\\n)")

Event = dict[str, Any]
StepKind = Literal["text", "fragment", "tool", "error", "output"]
"""A fragment is text that carries on from the one before; output is a line that is no event."""


class Lines:
    """Joins chunks into lines, cut short at about `LINE_LIMIT`."""

    def __init__(self) -> None:
        self._line = bytearray()

    def feed(self, chunk: bytes) -> Iterator[bytearray]:
        for piece in chunk.splitlines(keepends=True):
            if len(self._line) <= LINE_LIMIT:
                self._line += piece
            if piece.endswith(b"\n"):
                line, self._line = self._line, bytearray()
                yield line


class EventReader(Reader):
    """The base for readers of CLIs that print one JSON event on each line.

    Lines that are not JSON objects, or are longer than `LINE_LIMIT`, reach only the transcript.
    """

    retry_notice: re.Pattern[str] | None = None
    """For a CLI that admits its retries only on stderr: its first group is the provider's error."""

    def __init__(self) -> None:
        super().__init__()
        self.running_tools: set[str] = set()
        self._stdout, self._stderr = Lines(), Lines()
        self._has_replied = False
        self.narrate: Callable[[StepKind, str], None] = lambda kind, text: None
        """Told of each step, for a person to read."""

    @staticmethod
    @abstractmethod
    def opens_with(event: Event) -> bool:
        """Whether this CLI, and no other, starts its output so."""

    @abstractmethod
    def read(self, event: Event) -> None: ...

    def feed(self, chunk: bytes) -> Iterator[None]:
        for line in self._stdout.feed(chunk):
            if (event := parse_event(line)) is not None:
                self.read(event)
                yield

    def feed_stderr(self, chunk: bytes) -> Iterator[None]:
        for line in self._stderr.feed(chunk):
            notice = self.retry_notice and self.retry_notice.match(
                line[:DETAIL_LIMIT].decode(errors="replace")
            )
            # An event says more than a notice, and may have overtaken it.
            if notice and not (self.failure or self.finished) and (cause := classify(notice[1])).is_providers:
                self.retry(cause, notice[1])
                yield

    def close(self, code: int) -> None:
        list(self.feed(b"\n"))
        # No task is to blame for a CLI that gave up before the model said anything.
        if code > 0 and not self._has_replied and self.failure in (None, Failure.crashed):
            self.failure = Failure.unavailable

    def is_working(self, pid: int) -> bool:
        return bool(self.running_tools)

    def clear_failure(self) -> None:
        """The model replied, so any earlier error or result is out of date."""
        self._has_replied = True
        self.finished, self.failure, self.detail, self.resets_at = False, None, "", None

    def fail(self, failure: Failure, detail: str) -> None:
        self.failure, self.detail = failure, detail
        self.narrate("error", detail)

    def retry(self, failure: Failure, detail: str) -> None:
        """The CLI met an error, and may get past it."""
        self.fail(failure, detail)
        self.activity = f"retrying: {detail}"

    def say(self, words: str) -> None:
        self.activity = words
        self.narrate("text", words)

    def show_tool(self, name: str, arguments: object) -> None:
        known = ("command", "file_path", "filePath", "path", "pattern", "url", "description")
        subject = next(filter(None, (text(arguments, key) for key in known)), "")
        self.activity = f"{name}: {subject}" if subject else name
        self.narrate("tool", self.activity)


def parse_event(line: bytes | bytearray) -> Event | None:
    try:
        return msgspec.json.decode(line, type=Event)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None


def patched_files(patch: str) -> list[str]:
    """The files that a patch in OpenAI's format names. It may be inside a string of JSON or JavaScript."""
    return _PATCHED_FILE.findall(patch)


def field(value: object, *path: str) -> object:
    """What lies at a path of keys, or None. CLIs change their events between versions."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text(value: object, *path: str) -> str:
    return found if isinstance(found := field(value, *path), str) else ""


def items(value: object, *path: str) -> list[object]:
    return found if isinstance(found := field(value, *path), list) else []


def number(value: object, *path: str) -> float | None:
    """A count, cost or time. One that cannot be right is as good as none."""
    found = field(value, *path)
    if isinstance(found, bool) or not isinstance(found, int | float):
        return None
    return found if 0 <= found <= _MAX_NUMBER else None


def count(value: object, *keys: str) -> int:
    """The sum of the numbers under these keys."""
    return sum(int(number(value, key) or 0) for key in keys)
