"""The local files that sessions and checks write their output to."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from gitstate.actions.workspace import Workspace

_NAME = re.compile(r"(\d{8}T\d{6})-\d+-(.+)\.log")


class Transcript(NamedTuple):
    """The file that holds the output of one session or command."""

    path: Path
    purpose: str
    """A session's role, or the kind of command."""
    started: int


def logs_folder(workspace: Workspace) -> Path:
    return workspace.folder / "logs"


def names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except FileNotFoundError:
        return []


def transcripts(workspace: Workspace, key: str) -> list[Transcript]:
    """A task's transcripts on this machine, oldest first."""
    return list(_parse(logs_folder(workspace) / key))


def _parse(folder: Path) -> Iterator[Transcript]:
    for name in names_in(folder):
        if match := _NAME.fullmatch(name):
            with suppress(ValueError):
                started = datetime.fromisoformat(match[1]).replace(tzinfo=UTC)
                yield Transcript(folder / name, match[2], int(started.timestamp()))
