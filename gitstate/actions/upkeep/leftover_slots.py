"""The runner's worktrees."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from gitstate.actions.upkeep.leftovers import Leftover, Status
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.files import delete

_UNSAVED = "a run died here; the next git grind run saves its work"


def slots(workspace: Workspace) -> Iterator[Leftover]:
    folders = (path.parent for path in workspace.folder.glob("slots/[0-9]*/work"))
    for folder in sorted(folders, key=lambda folder: folder.name.zfill(9)):
        status: Status
        if lease := workspace.leases.holder(workspace.leases.slot_lock(folder.name)):
            status, detail = "active", f"in use by {lease.holder}"
        elif (folder / "busy").exists():
            status, detail = "dirty", _UNSAVED
        else:
            status, detail = "clean", "idle; the next run makes it again"
        yield Leftover(
            "slot", folder.name, status, detail, partial(_remove, workspace, folder), path=folder / "work"
        )


def _remove(workspace: Workspace, folder: Path, forced: bool) -> None:
    lock, worktree = workspace.leases.slot_lock(folder.name), folder / "work"
    if not workspace.leases.acquire(lock, "git grind cleanup", int(folder.name)):
        raise GrindError("a run has just taken it")
    try:
        if (folder / "busy").exists():
            if not forced:
                raise GrindError(_UNSAVED)
            from gitstate.sandbox.process import reap

            reap(str(folder))
        # Moved away first, so that a run makes a half-deleted worktree anew.
        worktree.rename(folder / f"removed-{os.urandom(4).hex()}")
        for path in list(folder.iterdir()):
            is_unlanded = path.name.startswith("unsaved-") and not forced
            if path.name != "aside" and not is_unlanded:
                delete(path)
        with workspace.store.locked():  # Not `prune`, which would forget the user's absent worktrees too.
            workspace.repository.git.attempt("worktree", "remove", "--force", str(worktree))
    finally:
        workspace.leases.release(lock)
