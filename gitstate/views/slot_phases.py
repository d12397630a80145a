"""What each of this clone's slots is doing. Tasks move between slots, and no ref records that."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gitstate.actions.workspace import Workspace
from gitstate.files import read_if_present

WAITING_TO_CHECK = "waiting for other checks"
WAITING_FOR_SESSIONS = "waiting for sessions to end"


class Phase(NamedTuple):
    """The step that a slot has begun, and the id of its task. Both are empty while it is idle."""

    text: str = ""
    task: str = ""


def write_phase(workspace: Workspace, slot: int, phase: Phase) -> None:
    with suppress(OSError):  # It is only for show.
        _path(workspace, slot).parent.mkdir(exist_ok=True, mode=0o700)
        # Emptying the file first would make ext4 wait for the disk.
        with open(os.open(_path(workspace, slot), os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.write("\n".join(phase).encode(errors="replace"))
            file.truncate()


def phases(workspace: Workspace) -> dict[int, Phase]:
    """What each busy slot is doing. What a dead run left does not count."""
    found = {}
    for lease in workspace.leases.slots_here():
        written = read_if_present(_path(workspace, lease.slot)) or b""
        text, _, task = written.decode(errors="replace").partition("\n")
        if task:
            found[lease.slot] = Phase(text, task)
    return found


def _path(workspace: Workspace, slot: int) -> Path:
    return workspace.folder / "phases" / str(slot)
