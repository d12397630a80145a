"""Read-only sessions that write a task's plan, and review one."""

from gitstate.actions.planning.plans import plan_events
from gitstate.agents import schemas
from gitstate.agents.answers import structured
from gitstate.agents.prompt import quoted, section
from gitstate.errors import GrindError
from gitstate.model import events as e
from gitstate.model.guidance import objections
from gitstate.model.plans import read_plan
from gitstate.runner.job import Job
from gitstate.runner.stages.briefs import brief, what_people_said, what_the_author_said
from gitstate.runner.stages.reviewing import read_only_session, verdict_of
from gitstate.runner.worktrees.slot import Slot
from gitstate.store.slices import read_slices


def plan(slot: Slot, job: Job) -> None:
    if failure := try_to_plan(slot, job):
        job.fail(slot.number, failure)


def try_to_plan(slot: Slot, job: Job) -> str:
    """Why there is no plan, or nothing."""
    run, task = job.run, job.task
    rejected = "\n".join(
        objections(review)
        for review in task.specification_reviews.values()
        if not review.approved and review.reviewer == "agent"
    )
    situation = (
        section("Why it needs a plan", quoted(task.plan_reason)),
        what_the_author_said(task, "What the session that asked for one found") if task.plan_reason else "",
        what_people_said(task),
        section("Why the last plan was rejected", quoted(rejected)),
        section("Why the last answer could not be used", quoted(task.last_failure)),
    )
    prompt = brief(job, "plan", situation)
    outcome = read_only_session(slot, job, "plan", prompt, job.start)
    try:
        if outcome.failure:
            raise GrindError(outcome.detail)
        events = plan_events(run.workspace, job.task, read_plan(structured(outcome.answer, prompt)))
    except GrindError as error:
        return f"planning failed: {error}"
    job.record(*events)
    run.stalls.progress()
    return ""


def review_plan(slot: Slot, job: Job) -> None:
    slices = (item.slice for item in read_slices(job.run.store, job.task))
    lines = (
        f"- {part.id}: {part.title}. {part.goal} Checks: {'; '.join(part.verification.commands) or 'none'}"
        for part in slices
    )
    prompt = brief(
        job, "plan-review", (what_people_said(job.task), section("Its slices", quoted("\n".join(lines))))
    )
    outcome = read_only_session(slot, job, "review", prompt, job.start, schema=schemas.REVIEW)
    verdict = verdict_of(job, outcome, prompt, "")
    if isinstance(verdict, str):
        job.fail(slot.number, verdict)
    else:
        job.record(e.SpecificationReviewed(verdict))
