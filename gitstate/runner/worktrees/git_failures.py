"""A git command that fails on one task's files or commits costs that task, and not the run."""

from contextlib import suppress

from gitstate.git.process import GitError
from gitstate.model.apply import Refused
from gitstate.runner.job import Job
from gitstate.runner.scheduling.claims import LeaseLost
from gitstate.runner.unreadable import is_of_the_machine
from gitstate.runner.worktrees.recovery import leave_unsaved, tidy
from gitstate.runner.worktrees.slot import Slot


def charge_git_failure(slot: Slot, job: Job, error: GitError) -> None:
    """Keeps the task's work, charges it an attempt, and leaves the slot fit for the next.

    Raises the error again if any other task would meet it too, or the slot is the user's own checkout.
    """
    if not slot.is_disposable or is_of_the_machine(error):
        raise error
    reason = str(error)
    try:
        tidy(slot)
    except GitError:
        reason += f"\nIts edits could not be saved, and are left in {leave_unsaved(slot)}"
    slot.reset(job.run.target.tip())  # If this fails too, the fault is not the task's.
    job.look()
    job.flush()
    with suppress(Refused, LeaseLost):
        job.fail(slot.number, reason)
