"""`--commit-policy none`: the work is verified and reviewed, and committing it is left to a person."""

from msgspec.structs import replace

from gitstate.actions.claims import own_claim
from gitstate.actions.task_worktrees import prepare_worktree
from gitstate.model.events import HandedOver
from gitstate.runner.context import Ending
from gitstate.runner.job import Job
from gitstate.runner.worktrees.in_place import InPlaceSlot
from gitstate.runner.worktrees.slot import Slot


def hand_back(slot: Slot, job: Job) -> None:
    run = job.run
    if not isinstance(slot, InPlaceSlot):
        job.task = prepare_worktree(run.workspace, job.task, uncommitted=True)
        return
    slot.left_with = job.change.commit
    handed = HandedOver(str(slot.path), run.config.target, replace(job.change, commit=""))
    job.record(own_claim(run.workspace, job.task), handed)
    run.end(Ending("handed_back", f"The work on {job.task.id} is in your checkout, uncommitted."))
