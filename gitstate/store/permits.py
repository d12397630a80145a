"""Permits to move the target. While one is out, nothing may be logged that would stop its tasks."""

import fcntl
import os
from pathlib import Path
from typing import BinaryIO

import msgspec

from gitstate.files import read_if_present


class Permit(msgspec.Struct, frozen=True):
    """Permission to move one branch from one tip, with one revision of each task."""

    target: str
    tip: str
    commits: dict[str, str]
    """By each task's key, in the order that they land."""
    remote: str = ""
    """Where the branch is, unless it is this clone's own."""

    @property
    def top(self) -> str:
        return list(self.commits.values())[-1]


class Permits:
    """A clone's permits, for a caller that has the store's lock.

    Each is a file that its holder keeps locked, so it lapses with its process.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "permits"

    def issue(self, permit: Permit) -> BinaryIO:
        """Writes a permit, and returns its open file.

        The permit is held for as long as that file is open, here or in a git process that was given it.
        """
        self._folder.mkdir(exist_ok=True)
        file = open(self._folder / permit.top, "w+b", buffering=0)  # noqa: SIM115
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(msgspec.json.encode(permit))
        return file

    def remove(self, permit: Permit) -> None:
        (self._folder / permit.top).unlink(missing_ok=True)

    def outstanding(self) -> list[Permit]:
        permits = []
        for name in os.listdir(self._folder) if self._folder.exists() else ():
            try:
                permits.append(msgspec.json.decode(read_if_present(self._folder / name) or b"", type=Permit))
            except msgspec.DecodeError:  # Its writer died before it could use it.
                (self._folder / name).unlink(missing_ok=True)
        return permits

    def has_lapsed(self, permit: Permit) -> bool:
        try:
            with open(self._folder / permit.top, "rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, FileNotFoundError):
            return False
        return True
