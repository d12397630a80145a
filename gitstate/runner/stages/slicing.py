"""Working a plan one slice at a time: a fresh session, the slice's own checks, then a checkpoint."""

import os

from gitstate.errors import Interrupted
from gitstate.model import events as e
from gitstate.model.guidance import describe_findings
from gitstate.model.slices import Checkpoint
from gitstate.model.values import Verification
from gitstate.runner.control import Ending
from gitstate.runner.job import Job
from gitstate.runner.landing import transplant
from gitstate.runner.stages import screening
from gitstate.runner.stages.capture import CapturedWork
from gitstate.runner.stages.checking import run_twice
from gitstate.runner.worktrees.slot import Slot
from gitstate.sandbox.process import shell
from gitstate.store.slices import read_slices


def missing_inputs(slot: Slot, job: Job) -> str:
    part = job.slice()
    paths = [item.path for item in part.required_inputs if not os.path.exists(slot.path / item.path)]
    return f"slice {part.id} needs {', '.join(paths)}, which the worktree lacks" if paths else ""


def check_allowance(job: Job) -> None:
    """Winds the run down if it has used up `--max-slices`. A task without slices counts as one."""
    run, limit = job.run, job.run.settings.max_slices
    if limit and not run.tally.may_begin_slice(f"{job.task.key} {job.task.next_slice}", limit):
        run.control.wind_down(Ending("max_slices", f"The limit of {limit} slice(s) was reached."))
        raise Interrupted


def close_slice(slot: Slot, job: Job, built_on: Checkpoint, made: CapturedWork, summary: str) -> None:
    """Screens and checks a slice's commit, and logs whether the slice is done.

    The checkpoint exists only once it is logged, so a crash before that never commits a slice twice.
    """
    run, part = job.run, job.slice()
    failure = made.refusal and f"{made.refusal[0]} failed:\n{made.refusal[1]}"
    found = () if failure else screening.findings(job, built_on.commit, made.commit)
    if found:
        failure = describe_findings(found)
    for command in () if failure else part.verification.commands:
        if output := run_twice(slot, job, made.commit, shell(command)).output:
            failure = f"Failed: {command}\n{output}"
            break
    if failure:
        run.tell("failed", f"the checks of slice {part.id} failed", slot.number, job.task.id)
        job.record(e.SliceFailed(part.id, failure, found), work=(built_on.commit, made.tree, ""))
        return
    checkpoint = Checkpoint(built_on.base, made.commit)
    job.record(e.SliceCompleted(part.id, checkpoint, summary), work=(made.commit, made.tree, made.commit))
    job.earlier_slices.append(f"{part.id}: {part.title}. {summary}")
    run.stalls.progress()
    run.tell("note", f"slice {part.id} is done", slot.number, job.task.id)


def pass_reported_checks(slot: Slot, job: Job) -> bool:
    """Whether the checks of the slices that were only reported as done pass.

    Landing relies on no report, so the checks of slices that were done outside are run on the whole.
    """
    run, content = job.run, job.change.content
    if not job.task.slices.completed or run.config.force or not run.settings.verify or job.checked == content:
        return True
    reported = (record.slice for record in read_slices(run.store, job.task) if record.reported)
    for command in dict.fromkeys(command for part in reported for command in part.verification.commands):
        if output := run_twice(slot, job, job.change.commit, shell(command)).output:
            run.tell("failed", f"verification failed: {command}", slot.number, job.task.id)
            job.record(e.WorkRefused(Verification(False, content, command, output)))
            return False
    job.checked = content
    return True


def close_plan(job: Job) -> None:
    """Finishes the task's work, with all of its slices together as the change."""
    checkpoint = job.task.slices.checkpoint
    assert checkpoint
    change = transplant.describe(
        job, checkpoint.base, checkpoint.commit, checkpoint.commit, "no slice needed a change"
    )
    job.finish(change, work=job.work_of(change))
