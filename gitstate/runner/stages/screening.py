"""Putting a task's commits through the screen. A finding fails like a check."""

from gitstate.model import events as e
from gitstate.model.guidance import SCREEN, describe_findings
from gitstate.model.values import ScreenFinding, Verification
from gitstate.runner.job import Job

_MOST_LOGGED = 200


def findings(job: Job, base: str, commit: str) -> tuple[ScreenFinding, ...]:
    """What the screen finds in these commits, apart from what a person has let through."""
    return job.task.not_waived(job.run.workspace.screen.of_commits(base, commit))[:_MOST_LOGGED]


def refuse(job: Job, slot: int | None, found: tuple[ScreenFinding, ...]) -> None:
    rest = f" It found {len(found) - 1} more." if found[1:] else ""
    job.run.tell("failed", f"{SCREEN} found: {found[0].message}{rest}", slot, job.task.id)
    result = Verification(False, job.change.content, SCREEN, describe_findings(found))
    job.record(e.WorkRefused(result, found))
