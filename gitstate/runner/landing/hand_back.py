"""`--commit-policy none`: the work is verified and reviewed, and committing it is left to a person."""

from collections.abc import Sequence

from msgspec.structs import replace

from gitstate.actions.claims import own_claim
from gitstate.actions.task_worktrees import prepare_worktree
from gitstate.actions.transact import record
from gitstate.model.decide import Land, decide
from gitstate.model.events import HandedOver
from gitstate.model.run.landing import Outcome
from gitstate.runner.control import Ending
from gitstate.runner.job import Job
from gitstate.runner.landing.way import WayToLand
from gitstate.runner.standing import screened_facts
from gitstate.runner.worktrees.in_place import InPlaceSlot
from gitstate.runner.worktrees.slot import Slot


class HandBack(WayToLand):
    """The way to land that leaves finished work uncommitted, for a person.

    Work starts where it would for the way to land that this one takes the place of.
    """

    def __init__(self, instead_of: WayToLand) -> None:
        description = " (nothing lands; you get the work uncommitted)"
        self.destination = instead_of.destination._replace(description=description, lands="target")

    def land(self, slot: Slot, jobs: Sequence[Job]) -> tuple[Outcome, str]:
        run = slot.run
        for job in jobs:
            if not isinstance(decide(screened_facts(job, slot.number), job.policy), Land):
                continue
            job.flush()
            if isinstance(slot, InPlaceSlot):
                slot.left_with = job.change.commit
                handed = HandedOver(str(slot.path), run.config.target, replace(job.change, commit=""))
                record(run.workspace, job.task, own_claim(run.workspace, job.task), handed)
                run.control.end(
                    Ending("handed_back", f"The work on {job.task.id} is in your checkout, uncommitted.")
                )
            else:
                prepare_worktree(run.workspace, job.task, uncommitted=True)
        return "done", ""
