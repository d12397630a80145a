"""What a slot writes down about its worktree, for the next run to go by."""

import json
import os
from pathlib import Path

import msgspec

from gitstate.files import read_if_present
from gitstate.git.installed_hooks import InstalledHooks
from gitstate.model.events import SessionEnded


class Memory(msgspec.Struct):
    """The facts about a worktree that git does not hold."""

    set_up_for: str = ""
    made_by_setup: list[str] = []
    hooks: InstalledHooks = InstalledHooks()
    included: list[str] = []
    ignored: list[str] = []
    """What git ignored in the user's checkout when they lent it."""
    crypt_keys: list[str] = []
    """The names of the git-crypt keys that were unlocked when the files were checked out."""
    task: str = ""
    base: str = ""
    moment: str = ""
    """These three are set while the worktree has work that no ref holds."""
    is_lent: bool = False
    """Whether a working session has had the worktree since the runner last did."""
    unlogged: SessionEnded | None = None
    """What the session under way has spent so far, in case the run is killed."""


def read_memory(path: Path) -> Memory:
    try:
        return msgspec.convert(json.loads(read_if_present(path) or b"{}"), Memory)
    except (ValueError, msgspec.ValidationError):
        return Memory()


def write_memory(path: Path, memory: Memory) -> None:
    """Saves a slot's record.

    One write over the old text, padded to cover it: a kill cannot tear it, and a rename takes longer.
    """
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb", buffering=0) as file:
        text = json.dumps(msgspec.structs.asdict(memory), default=msgspec.to_builtins).encode()
        file.write(text.ljust(os.fstat(file.fileno()).st_size))
