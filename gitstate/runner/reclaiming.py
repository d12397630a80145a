"""Giving the user back a checkout that was lent to a run which has died."""

import os

from gitstate.actions.workspace import Workspace
from gitstate.files import read_if_present
from gitstate.runner.config import LOAN
from gitstate.runner.configuring import read_config
from gitstate.runner.context import Run
from gitstate.runner.worktrees.in_place import InPlaceSlot
from gitstate.runner.worktrees.recovery import log_spending, save_in_progress
from gitstate.sandbox.process import reap


def reclaim_checkout(workspace: Workspace) -> list[str]:
    """After a run was killed there: saves its work, and puts the branch back. Returns what it did."""
    repository, loan = workspace.repository, workspace.repository.git_dir / LOAN
    branch = read_if_present(loan)
    if branch is None or not repository.checkout:
        return []
    workspace.store.refresh()
    if workspace.leases.slots_here():
        return []
    if repository.current_branch:  # The user has taken it back.
        loan.unlink()
        return []
    with Workspace(
        repository.checkout, {"target": os.fsdecode(branch), "execution_mode": "isolated"}
    ) as lent:
        slot = InPlaceSlot(Run(lent, read_config(lent)), 0, is_left_over=True)
        said = ["a run was killed while it worked in this checkout; your branch is back"]
        if slot.memory.task:
            said.append("every edit made since its last session began is saved as its task's work")
        slot.run.updates.listeners.append(lambda update: said.append(update.text))
        reap(slot.owner)
        log_spending(slot)
        save_in_progress(slot)
        slot.close()
    return said
