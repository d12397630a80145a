"""Planning, verifying or reviewing one task on request, wherever its work is.

The work stays with whoever has it.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from gitstate.actions.outside import observe
from gitstate.actions.planning.plans import send_to_planning
from gitstate.errors import GrindError, Interrupted
from gitstate.model import events as e
from gitstate.model.task import Task
from gitstate.model.values import Change, Verification
from gitstate.model.workflow import find_row
from gitstate.runner.agent_checks import check_backend
from gitstate.runner.context import Run
from gitstate.runner.job import Job
from gitstate.runner.stages.planning import try_to_plan
from gitstate.runner.stages.reviewing import ask_reviewer, record_review
from gitstate.runner.stages.verifying import check_and_audit
from gitstate.runner.worktrees.recovery import recover
from gitstate.runner.worktrees.slot import Slot
from gitstate.runner.worktrees.slots import open_slot, take_slots
from gitstate.store import refs


def verify_now(run: Run, task: Task) -> tuple[Task, Verification]:
    """The result is logged where the workflow waits for one."""
    if not run.config.verify_command:
        raise GrindError("there is no verify command; pass --verify-command CMD, or set grind.verifyCommand")
    with _borrowed(run, task) as (slot, job, change, commit):
        result, audit = check_and_audit(slot, job, change, commit)
        result = replace(result, content=change.content)
        if find_row(job.task, "verification_passed"):
            job.record(e.Verified(result, change, audit))
        elif not result.passed and find_row(job.task, "work_refused"):
            job.record(e.WorkRefused(result))
        return job.task, result


def review_now(run: Run, task: Task) -> Task:
    if not find_row(task, "agent_approved"):
        raise GrindError(
            f"{task.id} is in {task.state}; a change is reviewed once it is implemented and verified"
        )
    with _borrowed(run, task) as (slot, job, change, commit):
        verdict = ask_reviewer(slot, job, change.base, commit)
        if isinstance(verdict, str):
            raise GrindError(verdict)
        record_review(job, verdict)
        return job.task


@contextmanager
def _borrowed(run: Run, task: Task) -> Iterator[tuple[Slot, Job, Change, str]]:
    change = task.change
    if change is None or not task.is_open or task.untrusted:
        raise GrindError(f"{task.id} has no change to look at; it is in {task.state}")
    commit = change.commit
    if run.workspace.branch_tip(task):
        change, tree = observe(run.workspace, task)
        with run.store.locked():
            commit = change.commit or run.store.objects.write(
                "uncommitted work", {"work": task.key}, [change.base], tree
            )
    if not (commit and run.repository.resolve(commit)):
        raise GrindError(
            f"the work on {task.id} is not committed in this clone; continue it with: git grind run {task.id}"
        )
    with borrowed_slot(run, task) as (slot, job):
        yield slot, job, change, commit


def plan_now(run: Run, task: Task) -> Task:
    if not (task.state in ("idea", "blocked") or find_row(task, "specified")) or task.untrusted:
        raise GrindError(
            f"{task.id} is in {task.state}; a task is planned before work on it starts, or once it is blocked"
        )
    if task.block:
        check_backend(run)  # With no agent to plan it, it stays as it is.
        task = send_to_planning(run.workspace, task)
    with borrowed_slot(run, task) as (slot, job):
        if failure := try_to_plan(slot, job):
            raise GrindError(failure)
        return job.task


@contextmanager
def borrowed_slot(run: Run, task: Task) -> Iterator[tuple[Slot, Job]]:
    """A slot and the task's lease, for one step."""
    recover(run)
    with open_slot(run, take_slots(run, 1)[0]) as slot:
        if not run.workspace.leases.acquire(refs.TASK_LOCKS + task.key, run.holder, slot.number):
            raise GrindError(f"{task.id} is being worked by a run")
        job = Job(run, task)
        try:
            yield slot, job
        except Interrupted:
            error = GrindError(run.control.ending.text if run.control.ending else job.task.deferred)
            error.exit_code = (run.control.ending and run.control.ending.exit_code) or 1
            raise error from None
        finally:
            job.flush()
            run.workspace.leases.release(refs.TASK_LOCKS + task.key)
