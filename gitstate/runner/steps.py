"""Taking a task from step to step, for as long as a slot can."""

from msgspec.structs import replace

from gitstate.model import events as e
from gitstate.model.task import FIXES
from gitstate.model.workflow import next_action
from gitstate.runner.job import Job
from gitstate.runner.landing import transplant
from gitstate.runner.stages import screening, slicing
from gitstate.runner.stages.committing import HookFailed, reword
from gitstate.runner.stages.planning import plan, review_plan
from gitstate.runner.stages.reviewing import review
from gitstate.runner.stages.verifying import verify
from gitstate.runner.stages.working import commit_saved_work, work
from gitstate.runner.worktrees.slot import Slot


def can_go_on(job: Job) -> bool:
    task = job.task
    # Without its claim, as after a reopening, it has lost this run's gates too.
    is_stopped = task.deferred or task.frozen or task.held or not task.is_with_runner
    return (
        not is_stopped and (job.is_cleared or next_action(task) in ("dispatch", "run")) and not job.is_held()
    )


def drive(slot: Slot, job: Job) -> bool:
    """True when the task is ready to land; False when it has to be put down."""
    job.run.workspace.screen.learn()  # Before a session can quote an included file in what is logged.
    while can_go_on(job):
        task, change = job.task, job.task.change
        if task.state == "specify":
            plan(slot, job)
        elif task.state == "specification_review":
            review_plan(slot, job)
        elif task.state == "implement" or task.state in FIXES:
            _edit(slot, job)
        elif not (change and change.commit and job.run.repository.resolve(change.commit)):
            commit_saved_work(slot, job)
        elif job.must_rebase or (job.is_cleared and not transplant.is_fit_to_land(job)):
            _rebase(slot, job)
        elif found := screening.findings(job, change.base, change.commit):
            screening.refuse(job, slot.number, found)
        elif job.is_cleared:
            if slicing.pass_reported_checks(slot, job):
                return True
        elif task.state == "automated_review":
            review(slot, job)
        elif job.run.config.verify_command:
            verify(slot, job)
        else:
            job.record(
                e.Deferred(
                    "it requires verification, and there is no verify command; set grind.verifyCommand"
                )
            )
    return _is_sent_back(slot, job) and drive(slot, job)


def _is_sent_back(slot: Slot, job: Job) -> bool:
    """With no gate before a person's, the screen has not seen the change that they would be asked about."""
    task, change = job.task, job.task.change
    if not (task.state == "human_review" and task.is_with_runner and change and not task.frozen):
        return False
    if found := screening.findings(job, change.base, change.commit):
        screening.refuse(job, slot.number, found)
    return bool(found)


def _edit(slot: Slot, job: Job) -> None:
    task, progress = job.task, job.task.slices
    if progress.checkpoint and not job.run.repository.resolve(progress.checkpoint.commit):
        job.record(
            e.Deferred("its finished slices are in another clone; go on there, or abandon and reopen it here")
        )
    elif progress.pending:
        slicing.check_allowance(job)
        work(slot, job, "fix" if progress.failure or task.state in FIXES else "implement")
    elif progress.checkpoint:
        slicing.close_plan(job)
    elif task.state in FIXES:
        if task.screened and task.change and not job.run.settings.squash:
            # A commit on top would leave the findings in the history, so the fix starts from the files alone.
            job.task = replace(task, change=replace(task.change, commit=""))
        work(slot, job, "fix")
    else:
        slicing.check_allowance(job)
        work(slot, job, "sweep" if task.is_sweep else "implement")


def _rebase(slot: Slot, job: Job) -> None:
    needs_message = not transplant.is_fit_to_land(job)
    change = transplant.rebase(slot, job, job.run.target.tip())
    if change is None:
        work(slot, job, "resolve")
        return
    job.must_rebase = False
    try:
        change = reword(slot, job, change) if needs_message else change
    except HookFailed as failure:
        job.record(e.Escalated("commit", str(failure)))
        return
    if change != job.change:
        job.revise(change)
