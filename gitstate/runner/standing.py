"""The facts about a task that a run holds, with what only the run can tell."""

from contextlib import suppress

from msgspec.structs import replace

from gitstate.git.process import GitError
from gitstate.model.apply import Refused
from gitstate.model.decide import Facts, is_cleared
from gitstate.model.events import Deferred
from gitstate.model.workflow import AT_GATE
from gitstate.runner.job import Job
from gitstate.runner.landing.transplant import is_fit_to_land
from gitstate.runner.scheduling.claims import LeaseLost
from gitstate.runner.stages import screening
from gitstate.runner.unreadable import unreadable_facts


def screened_facts(job: Job, slot: int | None = None) -> Facts:
    """The task's facts as they are now, after screening any new commit.

    Every change is screened here, so none reaches a check, a reviewer, a person or the target unseen.
    """
    try:
        return _screen(job, slot)
    except GitError as error:
        facts = unreadable_facts(job.task, error)
    with suppress(Refused, LeaseLost):
        job.record(Deferred(facts.task.deferred))
    return facts


def _screen(job: Job, slot: int | None) -> Facts:
    facts = job.look()
    task, change = facts.task, facts.task.change
    is_ours = task.claim and task.claim.token == job.token and not (task.frozen or facts.leased_by)
    if not (is_ours and task.state in AT_GATE and change and change.commit and facts.has_commit):
        return facts
    needs_rebase = job.must_rebase or (is_cleared(task, job.policy) and not is_fit_to_land(job))
    is_to_be_rebased = needs_rebase and task.state != "human_review"
    if not is_to_be_rebased and (found := screening.findings(job, change.base, change.commit)):
        with suppress(Refused, LeaseLost):
            screening.refuse(job, slot, found)
        return job.look()
    return replace(facts, needs_rebase=needs_rebase)
