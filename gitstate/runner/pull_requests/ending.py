"""The end of a pull request: merging it, and completing the task of one that was merged."""

from gitstate.actions.transact import complete
from gitstate.forges.errors import ForgeError, Outage
from gitstate.forges.forge import Forge, Request
from gitstate.model.guidance import command_line
from gitstate.runner.job import Job
from gitstate.runner.pull_requests.branch import Obstacle


def merge(job: Job, forge: Forge, request: Request) -> bool:
    """Whether the forge took it. A refusal is told, and is no fault."""
    run, allowed = job.run, forge.home.methods or ("merge",)
    method = next((x for x in allowed if run.settings.squash or x != "squash"), allowed[0])
    try:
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


def conclude(job: Job, request: Request) -> None:
    """Completes the task of a request that has ended, or raises why it cannot.

    The forge names the commit, so a squash counts whatever its message and its diff. Git has to show it.
    """
    run, commit = job.run, request.merge_commit
    if request.state == "closed":
        raise Obstacle(f"{request.url} is closed; reopen it, or abandon the task")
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
