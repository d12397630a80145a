"""Reading the log of a check, a setup command or a commit hook that failed."""

import os
from collections.abc import Callable
from pathlib import Path

from gitstate.model.failure_excerpt import excerpt
from gitstate.model.text import safe

_SHOWN = 6000
_READ_AT_EACH_END = 2**20
_ENDINGS = ("-verify.log", "-setup.log", "-commit.log")
_SEARCHED = 8


def read_failure(log: Path, redact: Callable[[str], str]) -> str:
    """The telling parts of a failed command's log.

    Redacted before it is cut, so that no credential is left in halves.
    """
    with log.open("rb") as file:
        data = file.read(2 * _READ_AT_EACH_END)
        if file.read(1):
            file.seek(-_READ_AT_EACH_END, os.SEEK_END)
            end = file.read(_READ_AT_EACH_END)
            data = data[:_READ_AT_EACH_END].rpartition(b"\n")[0] + b"\n[...]\n" + end.split(b"\n", 1)[-1]
    text = data.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    return excerpt(redact(safe(text)).strip(), _SHOWN)


def log_behind(failure: str, folder: Path, redact: Callable[[str], str]) -> Path | None:
    """The log in a task's folder that this text was read from. None if it failed on another machine."""
    logs = sorted((log for log in folder.glob("*.log") if log.name.endswith(_ENDINGS)), reverse=True)
    return next(
        (log for log in logs[:_SEARCHED] if (text := read_failure(log, redact)) and text in failure), None
    )
