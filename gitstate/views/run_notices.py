"""Notices of why nothing is happening: what this clone's runs wait for, or how the last one failed."""

import os
from contextlib import suppress

from gitstate.actions.steering import orders, orders_in_force
from gitstate.actions.workspace import Workspace
from gitstate.files import read_if_present, write_atomically

FAILURE = "failure"
"""Any other notice is named after its run's process, and counts only while that lives."""
PAUSED = "runs are paused; go on with: git grind steer --continue"


def set_notice(workspace: Workspace, name: str, text: str) -> None:
    """Writes a notice for `status` to show. An empty text removes it."""
    path = workspace.folder / "bulletins" / name
    with suppress(OSError):  # As on a full disk, which is no cause to end a run here.
        if text:
            write_atomically(path, text.encode(errors="replace"))
        else:
            path.unlink(missing_ok=True)


def run_notices(workspace: Workspace) -> list[str]:
    folder = workspace.folder / "bulletins"
    names = set(os.listdir(folder)) if folder.is_dir() else set()
    if names - {FAILURE}:
        names &= {FAILURE, *(lease.process for lease in workspace.leases.slots_here())}
    texts = ((read_if_present(folder / name) or b"").decode() for name in sorted(names))
    return ([PAUSED] if orders_in_force(orders(workspace)).paused else []) + list(filter(None, texts))
