"""Opening a task's pull request. Each step first looks for its own result, so a crash repeats none."""

from contextlib import suppress

from gitstate.errors import Interrupted
from gitstate.forges.errors import ForgeError
from gitstate.forges.github import GitHub, Project, Request
from gitstate.git.process import GitError
from gitstate.model import events as e
from gitstate.model.decide import Land, decide
from gitstate.model.values import PullRequest
from gitstate.runner.context import Run
from gitstate.runner.control import Ending
from gitstate.runner.job import Job
from gitstate.runner.pull_requests import description
from gitstate.runner.pull_requests.branch import Obstacle, find_branch, push
from gitstate.runner.pull_requests.following import why_ended
from gitstate.runner.pull_requests.forge import forge_of
from gitstate.runner.standing import screened_facts
from gitstate.runner.worktrees.slot import Slot
from gitstate.store.remote import Rejected, Unreachable


def check_gh(run: Run) -> None:
    """Asks GitHub one question, so that a missing login shows before any session is paid for."""
    with suppress(Interrupted):  # Then the run ends before it takes a task.
        forge_of(run).project()


def open_pull_request(slot: Slot, job: Job) -> None:
    run = job.run
    try:
        run.fetch()
        if not isinstance(decide(screened_facts(job, slot.number), job.policy), Land):
            return
        # Only once, since the target may move faster than the checks run.
        job.must_rebase = not job.is_up_to_date and job.change.base != run.target.tip()
        job.is_up_to_date = True
        if not job.must_rebase:
            _publish(slot, job)
    except (ForgeError, GitError, Obstacle, Rejected, Unreachable) as cause:
        job.record(e.Deferred(str(cause)))
        text = f"The pull request of {job.task.id} has to wait: {cause}\nThe work is kept for the next run."
        run.control.last_word = run.target.tip(), Ending("pull_request_failed", text, 1)


def _publish(slot: Slot, job: Job) -> None:
    run, github = job.run, forge_of(job.run)
    assert run.remote
    if job.task.state != "merge":
        raise Obstacle(f"a pull request cannot go round a gate, and the task is in {job.task.state}")
    run.tell("phase", "opening a pull request", slot.number, job.task.id)
    project, branch = github.project(), find_branch(job, run.remote)
    request = _existing(job, github.requests_from(branch.name))
    if run.claims and not run.claims.renew([job.task.key]):
        raise Obstacle(f"its lease on {run.remote.name} could not be renewed")
    push(slot, job, run.remote, branch)
    request = request or github.open(
        project, branch.name, run.config.target, description.title(job), description.body(job)
    )
    if not job.task.pull_request and _is_ours(job, request):
        _label_and_assign(job, github, project, request)
    job.record(e.PullRequested(PullRequest(request.url, branch.name, job.change.commit)))
    run.stalls.progress()


def _existing(job: Job, requests: list[Request]) -> Request | None:
    """Among those from the task's own branch. One that a person opened from it serves as well."""
    recorded = job.task.pull_request
    for request in requests:
        if (recorded and request.url == recorded.url) or _is_ours(job, request):
            if request.state == "OPEN":
                return request
            raise Obstacle(why_ended(job.task, request))
    if recorded:
        raise Obstacle(f"{recorded.url} is not among the repository's pull requests")
    return next((x for x in requests if x.state == "OPEN" and x.base_ref_name == job.run.config.target), None)


def _is_ours(job: Job, request: Request) -> bool:
    return description.mark(job) in request.body


def _label_and_assign(job: Job, github: GitHub, project: Project, request: Request) -> None:
    """Not every token may do this, and the request is good without."""
    label = description.category(job)
    try:
        if request.author:
            github.assign(project, request, request.author)
        if label:
            github.label(project, request, label)
    except ForgeError as cause:
        job.run.tell("note", f"{request.url} lacks its label or assignee: {cause}", None, job.task.id)
