"""Reads token counts and refused patches from the files in which Codex records each thread.

Its events give a count only when a turn has succeeded, and never one for a subagent.
They omit a refused patch.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

from gitstate.agents import needs
from gitstate.agents.events import LINE_LIMIT, Lines, count, field, parse_event, patched_files, text
from gitstate.model.usage import Usage


class Thread:
    """The record of one agent or subagent, read as it grows."""

    def __init__(self, file: Path) -> None:
        self.id = self.session = ""
        self.usage = Usage()
        self.refused_writes: set[str] = set()
        self._patches: dict[str, list[str]] = {}
        """The files that each running tool is to write."""
        self._file, self._position, self._lines = file, 0, Lines()

    def catch_up(self, session: str) -> None:
        """Reads what is new, unless the thread turns out to be another session's."""
        with suppress(OSError), self._file.open("rb") as file:
            file.seek(self._position)
            while self.session in ("", session) and (chunk := file.readline(LINE_LIMIT)):
                self._position += len(chunk)
                for line in self._lines.feed(chunk):
                    self._read(field(parse_event(line), "payload"))

    def _read(self, payload: object) -> None:
        if not self.session:
            self.id = text(payload, "id")
            self.session = text(payload, "session_id") or self.id or "unknown"
        elif total := field(payload, "info", "total_token_usage"):
            self.usage = read_usage(total)
        elif files := patched_files(text(payload, "arguments") or text(payload, "input")):
            self._patches[text(payload, "call_id")] = files
        elif text(payload, "type").endswith("_call_output"):
            files = self._patches.pop(text(payload, "call_id"), [])
            if any("patch rejected" in said for said in needs.texts_in(payload, "output")):
                self.refused_writes.update(files)


class Records:
    """The threads of one session, whose id is that of its first thread."""

    def __init__(self, session: str) -> None:
        self.session = session
        self._first_day = date.today() - timedelta(days=1)  # Its time zone may not be ours.
        self._threads: dict[Path, Thread] = {}

    def threads(self, home: Path) -> list[Thread]:
        """`home` is Codex's own folder."""
        for file in self._files(home):
            self._threads.setdefault(file, Thread(file)).catch_up(self.session)
        return [thread for thread in self._threads.values() if thread.session == self.session]

    def _files(self, home: Path) -> Iterator[Path]:
        for days in range((date.today() - self._first_day).days + 2):
            folder = home / f"sessions/{self._first_day + timedelta(days=days):%Y/%m/%d}"
            yield from filter(Path.is_file, folder.glob("rollout-*.jsonl"))


def read_usage(counts: object) -> Usage:
    """Codex's input includes what was cached, and its output includes reasoning."""
    cached = count(counts, "cached_input_tokens")
    return Usage(max(count(counts, "input_tokens") - cached, 0), cached, count(counts, "output_tokens"))
