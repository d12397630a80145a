"""Carrying out one step of a task in a slot, and telling how the task stands afterwards."""

from collections.abc import Sequence
from contextlib import suppress

from gitstate.errors import Interrupted
from gitstate.git.process import GitError
from gitstate.model import events as e
from gitstate.model.apply import Refused
from gitstate.model.decide import Commit, Land, Plan, Review, Step, Verify, Work, decide, is_cleared
from gitstate.model.run.messages import Collision, Finished, Standing
from gitstate.model.task import FIXES, Task
from gitstate.runner.job import Job
from gitstate.runner.landing import transplant
from gitstate.runner.landing.ways import way_to_land
from gitstate.runner.lost_footing import hold_if_unreviewed, undo_resolution
from gitstate.runner.scheduling.claims import LeaseLost
from gitstate.runner.stages import slicing
from gitstate.runner.stages.committing import HookFailed, reword
from gitstate.runner.stages.planning import plan, review_plan
from gitstate.runner.stages.reviewing import review
from gitstate.runner.stages.verifying import verify
from gitstate.runner.stages.working import commit_saved_work, request_plan, work
from gitstate.runner.standing import screened_facts
from gitstate.runner.worktrees.git_failures import charge_git_failure
from gitstate.runner.worktrees.recovery import tidy
from gitstate.runner.worktrees.slot import Slot
from gitstate.store.trees import differences

_MOST_REFUSALS = 2


def do_step(slot: Slot, job: Job, step: Step) -> Finished:
    """The step is skipped if the task has moved on while it waited for the slot."""
    is_interrupted, before = False, job.task
    try:
        if decide(screened_facts(job, slot.number), job.policy) == step:
            before, change = job.task, job.task.change
            # What it stands on may have landed since, as another commit.
            slot.footing = change.base if change and isinstance(step, Verify | Review) else job.footing
            _STEPS[type(step)](slot, job)
    except LeaseLost as cause:
        job.run.tell("waiting", str(cause), slot.number, job.task.id)
        is_interrupted = True
    except Interrupted:
        is_interrupted = True
    except Refused as cause:
        _after_refusal(job, before, cause)
    except GitError as error:
        charge_git_failure(slot, job, error)
    tidy(slot)
    slot.footing = ""
    return Finished(slot.number, (standing_of(job, slot.number, is_interrupted=is_interrupted),))


def _after_refusal(job: Job, before: Task, cause: Refused) -> None:
    """Usually somebody has changed the task. If nobody has, trying again could go on for ever."""
    if job.look().task == before:
        job.refusals += 1
    job.flush()
    if job.refusals >= _MOST_REFUSALS:
        with suppress(Refused, LeaseLost):
            job.record(e.Deferred(f"the result of its next step cannot be logged: {cause}"))


def land_batch(slot: Slot, jobs: Sequence[Job]) -> Finished:
    run, outcome, is_interrupted = slot.run, "done", False
    outage = ""
    try:
        outcome, outage = way_to_land(run.settings).land(
            slot, [job for job in jobs if _passes_last_checks(slot, job)]
        )
    except Interrupted:
        is_interrupted = True
    except (Refused, LeaseLost):
        pass  # Each task's standing says what happened.
    for job in jobs:
        job.ahead = ()
    standings = (
        standing_of(job, slot.number, is_interrupted=is_interrupted, was_in_train=True) for job in jobs
    )
    return Finished(slot.number, tuple(standings), outage, outcome == "out_of_turn")


def standing_of(
    job: Job, slot: int | None = None, *, is_interrupted: bool = False, was_in_train: bool = False
) -> Standing:
    facts = screened_facts(job, slot)
    task, has_pool = facts.task, job.run.config.has_check_pool
    decision, change = decide(facts, job.policy), task.change
    collision: Collision = ""
    if was_in_train and isinstance(decision, Commit | Work) and job.policy.lands == "target":
        collision = "conflict" if isinstance(decision, Commit) else "check"
    paths: frozenset[str] = frozenset()
    if (
        change
        and change.commit
        and facts.has_commit
        and (collision or (has_pool and is_cleared(task, job.policy)))
    ):
        changed = differences(job.run.store, change.base, change.commit)
        files = (path for path, old, new in changed if not (old.is_folder or new.is_folder))
        paths = frozenset(path for path in files if not job.run.workspace.queue.includes(path))
    has_dependants = has_pool and job.run.store.board.has_dependants(task.id)
    return Standing(facts, paths, collision, is_interrupted, has_dependants)


def _passes_last_checks(slot: Slot, job: Job) -> bool:
    with suppress(Refused, LeaseLost):
        if hold_if_unreviewed(job):
            return False
        if job.task.slices.completed and isinstance(
            decide(screened_facts(job, slot.number), job.policy), Land
        ):
            return slicing.pass_reported_checks(slot, job)
    return True


def _review(slot: Slot, job: Job) -> None:
    (review_plan if job.task.state == "specification_review" else review)(slot, job)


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
        work(slot, job, "fix")
    elif task.is_tagged_for_a_plan():
        request_plan(slot, job, "it is tagged `plan`")
    else:
        slicing.check_allowance(job)
        work(slot, job, "sweep" if task.is_sweep else "implement")


def _commit(slot: Slot, job: Job) -> None:
    if not (job.task.change and job.change.commit and job.run.repository.resolve(job.change.commit)):
        commit_saved_work(slot, job)
        return
    undo_resolution(job)
    needs_message = not transplant.is_fit_to_land(job)
    change = transplant.rebase(slot, job, job.start, may_relock=True)
    if change is None:
        work(slot, job, "resolve")
        return
    job.must_rebase = False
    try:
        change = reword(slot, job, change) if needs_message else change
    except HookFailed as failure:
        job.record(e.Escalated("commit", str(failure)))
        return
    state = job.task.state
    # Had a person rejected it meanwhile, the rebase would pass for its fix.
    if change != job.change and job.look().task.state == state:
        job.revise(change)


_STEPS = {Plan: plan, Work: _edit, Commit: _commit, Verify: verify, Review: _review}
