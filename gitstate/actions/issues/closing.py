"""Closing an issue, once its task's work is on the forge's own copy of the target branch."""

from msgspec.structs import replace

from gitstate.actions.issues.fetching import keep
from gitstate.actions.issues.forge import Tracker, remote_with_issues
from gitstate.actions.landings import is_in, reverted
from gitstate.actions.workspace import Workspace
from gitstate.agents.prompt import quoted
from gitstate.model.task import Task
from gitstate.model.text import safe
from gitstate.sources.fetched_issues import FetchedIssue


def close_if_due(workspace: Workspace, tracker: Tracker, task: Task, fetched: FetchedIssue) -> str:
    """For a task that has landed. Returns what happened. A crash or a second machine repeats nothing."""
    assert task.landing
    target, number = task.landing.target, fetched.number
    place = f"refs/remotes/{remote_with_issues(workspace)}/{target}"
    if not (workspace.repository.resolve(place) and is_in(workspace, task, place)):
        notice = f"#{number} stays open until {target} is pushed. After that: git grind sync"
        keep(workspace, {number: replace(fetched, notice=notice)})
        return ""
    issue = tracker.find(number)
    if not (issue and issue.is_open):
        keep(workspace, {number: None})
        return ""
    claims = workspace.store.index.applied(task.key, "created", "claimed", "reopened")
    was_reopened = any(at >= claims[-1].at for at in tracker.history(issue).closings)
    if was_reopened or any(undone.key == task.key for undone, _ in reverted(workspace, place)):
        keep(workspace, {number: replace(fetched, notice="", is_left_open=True)})
        return ""
    tracker.project.comment_once(number, f"landed {task.key} {task.reopenings}", _farewell(task))
    tracker.close(number)
    keep(workspace, {number: None})
    return f"closed {fetched.url}"


def _farewell(task: Task) -> str:
    assert task.landing
    if task.closed_because:
        return f"This needs no change:\n\n{quoted(safe(task.closed_because))}"
    return f"This has landed in {task.landing.commit}."
