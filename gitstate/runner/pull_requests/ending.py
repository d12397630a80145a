"""The end of a pull request: merging it, and completing the task of one that was merged."""

from collections.abc import Iterator
from contextlib import contextmanager

from gitstate.actions.transact import complete, issue_permit
from gitstate.forges.errors import ForgeError, Outage
from gitstate.forges.forge import Request
from gitstate.model.apply import Refused
from gitstate.model.decide import Land, decide
from gitstate.model.guidance import command_line
from gitstate.model.task import Task
from gitstate.runner.issues import confirm_issues
from gitstate.runner.job import Job
from gitstate.runner.pull_requests.branch import Obstacle
from gitstate.runner.pull_requests.forge import forge_of
from gitstate.store.permits import Permit


def merge(job: Job, request: Request) -> bool:
    """Whether the forge took it. Its refusal is told, and is no fault. Raises `Refused` if it was called off.

    No rate limit is waited out here, because the request would have to be read again afterwards.
    """
    run, forge = job.run, forge_of(job.run, longest_wait=0)
    allowed = forge.home.methods or ("merge",)
    method = next((x for x in allowed if run.settings.squash or x != "squash"), allowed[0])
    run.fetch()
    confirm_issues(run, [job], waits=False)
    try:
        with _permit(job, request):
            forge.merge(request, method, run.repository.message(job.change.commit))
    except Outage:
        raise
    except ForgeError as cause:
        run.tell("note", f"{request.url} is not merged: {cause}", None, job.task.id)
        return False
    merged = forge.request(request.number)
    run.target.published.add(merged.merge_commit)
    conclude(job, merged)
    job.count_landing()
    return True


def has_ended(job: Job, request: Request) -> bool:
    """One for another branch has too. Keeping it up to date would carry the target's commits there."""
    return request.state != "open" or request.target != job.run.config.target


def conclude(job: Job, request: Request) -> None:
    """Completes the task of a request that has ended, or raises why it cannot.

    The forge names the commit, so a squash counts whatever its message and its diff. Git has to show it.
    """
    run, commit = job.run, request.merge_commit
    if request.state == "open":
        raise Obstacle(
            f"{request.url} is no longer for {run.config.target}; change its base back, or abandon the task"
        )
    if request.state == "closed":
        advice = "reopen it (restore its branch first, if that was deleted), or abandon the task"
        raise Obstacle(f"{request.url} is closed; {advice}")
    run.fetch()
    if not (
        commit and run.repository.resolve(commit) and run.repository.is_ancestor(commit, run.target.tip())
    ):
        recording = command_line(job.task, "merge", "--record-only --force")
        raise Obstacle(
            f"{request.url} is merged, but not into {run.config.target}; if it is done: {recording}"
        )
    with run.store.locked():
        if not ((task := run.store.task(job.task.key)).landing or task.deleted):
            job.task = complete(run.workspace, [(task, commit)], run.config.target)[0]


@contextmanager
def _permit(job: Job, request: Request) -> Iterator[None]:
    """While it is out, a command that would stop the task is told that it is too late."""
    run, key = job.run, job.task.key
    assert run.remote

    def may_land(task: Task) -> tuple[()]:
        if task.change != job.change or not isinstance(decide(job.facts_of(task), job.policy), Land):
            raise Refused(f"{task.id} may no longer land")
        return ()

    permit = Permit(run.config.target, run.target.tip(), {key: request.head}, run.remote.name)
    with issue_permit(run.workspace, permit, {key: may_land}, lambda _: []):
        try:
            yield
        finally:
            with run.store.locked():
                run.store.permits.remove(permit)
