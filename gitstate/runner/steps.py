"""Taking a task from step to step, for as long as a slot can."""

from gitstate.model import events as e
from gitstate.model.task import FIXES
from gitstate.model.values import State
from gitstate.runner import transplant
from gitstate.runner.job import Job
from gitstate.runner.reviewing import review
from gitstate.runner.slot import Slot
from gitstate.runner.verifying import verify
from gitstate.runner.working import commit_saved_work, work

WORKABLE: tuple[State, ...] = ("implement", *FIXES, "verify", "automated_review", "commit", "merge")


def drive(slot: Slot, job: Job) -> bool:
    """True when the task is ready to land; False when it has to be put down."""
    while job.task.state in WORKABLE and not (job.task.deferred or job.task.awaits_rework_order()):
        state, change = job.task.state, job.task.change
        if state == "implement" or state in FIXES:
            work(slot, job, "fix" if state in FIXES else "implement")
        elif not (change and change.commit and job.run.repository.resolve(change.commit)):
            commit_saved_work(slot, job)
        elif job.must_rebase:
            _rebase(slot, job)
        elif state == "merge":
            return True
        elif state == "automated_review":
            review(slot, job)
        elif job.run.terms.verify_command:
            verify(slot, job)
        else:
            job.record(
                e.Deferred(
                    "it requires verification, and there is no verify command; set grind.verifyCommand"
                )
            )
    return False


def _rebase(slot: Slot, job: Job) -> None:
    change = transplant.rebase(slot, job, job.run.target.tip())
    if change is None:
        work(slot, job, "resolve")
        job.must_rebase = job.change.base != job.run.target.tip() and bool(job.task.last_failure)
        return
    job.must_rebase = False
    if change != job.change:
        job.revise(change)
