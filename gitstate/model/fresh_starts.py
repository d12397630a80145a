"""How a task goes on after agents have failed at it: with the next agent, a new plan, or a person's edits."""

from msgspec.structs import replace

from gitstate.model import events as e
from gitstate.model.guidance import what_to_fix
from gitstate.model.slices import SliceProgress
from gitstate.model.task import FIXES, Task
from gitstate.model.values import Loop
from gitstate.model.workflow import AT_GATE, WORKING

_OF_PEOPLE: tuple[Loop, ...] = ("human_review", "human_spec_review")


def has_failed(task: Task) -> bool:
    """Whether it is blocked for its agents' failures, and not for a question or a person's objections."""
    return bool(task.block and task.block.loop and task.block.loop not in _OF_PEOPLE)


def climb_discards_work(task: Task) -> bool:
    """Whether moving up the ladder of agents drops the task's work.

    Work that is finished stays, if only its reviewer or a conflict's resolver failed.
    """
    return bool(task.block and task.block.resume in WORKING)


def why_blocked(task: Task) -> str:
    """The cause, with the failed check's output or the reviewer's findings."""
    assert task.block
    return f"{task.block.reason}\n{what_to_fix(replace(task, state=task.block.resume))}".strip()


def climbed(task: Task, event: e.Climbed) -> Task:
    assert task.block
    resume = task.block.resume
    if resume in FIXES:
        task = replace(_without_work(task), slices=SliceProgress(plans=task.slices.plans), state="implement")
    else:  # Slices that are done have passed their checks.
        task = replace(task, slices=replace(task.slices, failure=""), screened=(), state=resume)
    return replace(_with_fresh_caps(task), rung=event.rung, last_failure=event.reason)


def replanned(task: Task, event: e.Replanned) -> Task:
    task = replace(_with_fresh_caps(_without_work(task)), slices=SliceProgress(plans=task.slices.plans))
    return replace(task, needs_plan=True, plan_reason=event.reason, last_failure="")


def can_be_mended(task: Task) -> bool:
    """Whether a person's own edits can be taken as the task's work now.

    A slice is finished by a report of its own.
    """
    state = task.block.resume if task.block else task.state
    return state in (*WORKING, *AT_GATE) and not task.slices.pending


def mended(task: Task, event: e.Mended) -> Task:
    """The task once a person has mended its work, which then has to be verified.

    A blocked task stays blocked. Checking a person's work uses up none of the agent's fixes.
    """
    failures = dict(task.failures)
    if (task.block.resume if task.block else task.state) == "fix_verification_failure":
        failures["verification"] = max(failures.get("verification", 0) - 1, 0)
    block = task.block and replace(task.block, resume="verify")
    task = replace(task, slices=replace(task.slices, checkpoint=None), screened=(), last_failure="")
    return replace(task, change=event.change, block=block, failures=failures)


def _without_work(task: Task) -> Task:
    return replace(task, change=None, verification=None, audit=None, reviews={}, screened=(), set_aside=())


def _with_fresh_caps(task: Task) -> Task:
    """A gate that has objected stays among the failures, since that keeps any later run from dropping it."""
    failures = {
        loop: count if loop in _OF_PEOPLE else 0
        for loop, count in task.failures.items()
        if loop not in ("attempts", "verification")
    }
    grants = {loop: count for loop, count in task.grants.items() if loop in _OF_PEOPLE}
    return replace(task, block=None, failures=failures, grants=grants, rejections=(), rework_ordered=False)
