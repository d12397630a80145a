"""What became of the pull requests that earlier runs opened, where git alone cannot tell."""

from contextlib import suppress

from msgspec.structs import replace

from gitstate.actions.settle import refresh
from gitstate.actions.transact import record
from gitstate.errors import Interrupted
from gitstate.forges.errors import ForgeError
from gitstate.forges.github import Request
from gitstate.model import events as e
from gitstate.model.apply import Refused
from gitstate.model.guidance import command_line
from gitstate.model.task import Task
from gitstate.runner.context import Run
from gitstate.runner.control import Ending
from gitstate.runner.pull_requests.forge import forge_of


def follow_requests(run: Run, named: list[str]) -> None:
    """Catches up with the pull requests that tasks wait for.

    One that conflicts, or is named, is taken up again. One that has ended waits for a person.
    """
    workspace = run.workspace
    refresh(workspace)
    for task in run.store.board.started():
        is_ours = task.target == run.config.target and (task.key in named or not named)
        if is_ours and task.awaits_pull_request() and not (task.untrusted or task.frozen):
            try:
                # Interrupted: the run ends before it takes a task. Refused: the task has moved on.
                with suppress(Interrupted, Refused):
                    _follow(run, task, is_named=bool(named))
            except ForgeError as cause:
                run.tell("note", f"its pull request could not be looked at: {cause}", None, task.id)


def why_ended(task: Task, request: Request) -> str:
    if request.state == "CLOSED":
        return f"{request.url} is closed; reopen it, or abandon the task"
    recording = command_line(task, "merge", "--record-only --force")
    return f"{request.url} is merged, but not as the task's change; if it is done: {recording}"


def _follow(run: Run, task: Task, *, is_named: bool) -> None:
    recorded = task.pull_request
    assert recorded
    request = forge_of(run).recorded(recorded)
    if not request or run.workspace.lease_on(task.key):
        return
    if request.state != "OPEN":
        reason = why_ended(task, request)
        if task.deferred != reason:
            record(run.workspace, task, e.Deferred(reason))
        run.control.last_word = run.target.tip(), Ending("pull_request_failed", f"{task.id}: {reason}", 1)
    elif (is_named or task.deferred or request.mergeable == "CONFLICTING") and run.workspace.has_work(task):
        # With no head, the request no longer stands for the change, so a slot takes the task.
        outdated = e.PullRequested(replace(recorded, head=""))
        record(run.workspace, task, outdated, e.Deferred("its pull request has to be brought up to date"))
