"""`rework --from-pr`: requests for changes in a pull request's threads become a human rejection."""

from gitstate.actions.guards import require_person
from gitstate.errors import GrindError, Interrupted
from gitstate.model.plan_paths import is_safe
from gitstate.model.task import Task
from gitstate.model.values import Review
from gitstate.runner.context import Run
from gitstate.runner.inspection import borrowed_slot
from gitstate.runner.pull_requests.feedback import Feedback, select
from gitstate.runner.pull_requests.forge import forge_of
from gitstate.runner.pull_requests.triage import triage
from gitstate.runner.stages.reviewing import record_review


def rework_from_threads(run: Run, task: Task, *, everyone: bool, dry_run: bool) -> tuple[Task, str]:
    """The task afterwards, and how its threads were sorted."""
    require_person(run.workspace, "order rework")
    url, feedback, left_out = _read_threads(run, task, everyone)
    others = (
        [f"{left_out} comment(s) were left out; to read everyone's, add --from-authors all"]
        if left_out
        else []
    )
    if not feedback:
        whose = "" if everyone else " of yours"
        return task, "\n".join((f"{url} has no unresolved threads{whose}.", *others))
    with borrowed_slot(run, task) as (slot, job):
        by_kind: dict[str, list[Feedback]] = {"change": [], "unmappable": []}
        lines = []
        for item, sorting in zip(feedback, triage(slot, job, feedback), strict=True):
            kind = (
                "unmappable" if sorting.kind == "change" and not is_safe(item.thread.path) else sorting.kind
            )
            by_kind.setdefault(kind, []).append(item)
            lines.append(f"{kind}: {item.place}: {' '.join(sorting.rationale.split())[:500]}")
        report = run.store.redact("\n".join((*lines, *others)))
        if by_kind["unmappable"] and not dry_run:
            raise GrindError(
                f"{report}\nNothing was changed. Resolve each unmappable thread, or make it specific."
            )
        if (changes := by_kind["change"]) and not dry_run:
            names = ", ".join(dict.fromkeys(name for item in changes for name in item.authors))
            findings = tuple(item.as_finding() for item in changes)
            record_review(job, Review("human", False, names, f"Asked for in {url}", findings, job.change.id))
    return job.task, report


def _read_threads(run: Run, task: Task, everyone: bool) -> tuple[str, list[Feedback], int]:
    recorded = task.pull_request
    if not recorded or task.untrusted:
        raise GrindError(f"{task.id} has no pull request; open one with: git grind run --land pull-request")
    if not task.awaits_pull_request():
        raise GrindError(f"{task.id} is in {task.state}, and does not wait for {recorded.url} as that stands")
    if not run.remote:
        raise GrindError("--from-pr goes with --land pull-request")
    if not run.repository.resolve(recorded.head):
        raise GrindError(f"the work on {task.id} is not in this clone; fetch it with: git grind sync")
    github = forge_of(run)
    try:
        request = github.recorded(recorded)
        if not request or request.state != "OPEN":
            raise GrindError(f"{recorded.url} is {request.state.lower() if request else 'gone'}")
        return recorded.url, *select(github.unresolved_threads(request), everyone=everyone)
    except Interrupted:
        assert run.control.ending
        error = GrindError(run.control.ending.text)
        error.exit_code = run.control.ending.exit_code
        raise error from None
