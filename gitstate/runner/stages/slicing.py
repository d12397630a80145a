"""Working a plan one slice at a time: a fresh session, the slice's own checks, then a checkpoint."""

import os

from gitstate.agents.process import shell
from gitstate.model import events as e
from gitstate.model.slices import Checkpoint
from gitstate.runner.context import Ending, Interrupted
from gitstate.runner.job import Job
from gitstate.runner.landing import transplant
from gitstate.runner.stages.capture import Made
from gitstate.runner.stages.verifying import run_twice
from gitstate.runner.worktrees.slot import Slot


def missing_inputs(slot: Slot, job: Job) -> str:
    part = job.slice()
    paths = [item.path for item in part.required_inputs if not os.path.exists(slot.path / item.path)]
    return f"slice {part.id} needs {', '.join(paths)}, which the worktree lacks" if paths else ""


def check_allowance(job: Job) -> None:
    run = job.run
    if 0 < run.settings.max_slices <= run.tally.slices:
        run.end(Ending("max_slices", f"The limit of {run.settings.max_slices} slice(s) was reached."))
        raise Interrupted


def close_slice(slot: Slot, job: Job, footing: Checkpoint, made: Made, summary: str) -> None:
    """The checkpoint exists only once it is logged, so a crash before that never commits a slice twice."""
    run, part = job.run, job.slice()
    failure = made.refusal and f"{made.refusal[0]} failed:\n{made.refusal[1]}"
    for command in () if failure else part.verification.commands:
        run.tell("phase", f"verifying {part.id}", slot.number, job.task.id)
        if output := run_twice(slot, job, made.commit, shell(command)).output:
            failure = f"Failed: {command}\n{output}"
            break
    if failure:
        run.tell("failed", f"the checks of slice {part.id} failed", slot.number, job.task.id)
        job.record(e.SliceFailed(part.id, failure), work=(footing.commit, made.tree, ""))
        return
    checkpoint = Checkpoint(footing.base, made.commit)
    job.record(e.SliceCompleted(part.id, checkpoint, summary), work=(made.commit, made.tree, made.commit))
    job.earlier_slices.append(f"{part.id}: {part.title}. {summary}")
    run.tally.slices += 1
    run.momentum.progress()
    run.tell("note", f"slice {part.id} is done", slot.number, job.task.id)


def close_plan(job: Job) -> None:
    """All the slices together are the task's change."""
    checkpoint = job.task.slices.checkpoint
    assert checkpoint
    change = transplant.describe(
        job, checkpoint.base, checkpoint.commit, checkpoint.commit, "no slice needed a change"
    )
    job.finish(change, work=job.work_of(change))
