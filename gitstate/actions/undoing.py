"""What it takes to undo a landed task: its commits, and the tasks that stand on it."""

from typing import NamedTuple

from gitstate.actions.landings import is_in, reverted
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.model.guidance import command_line
from gitstate.model.messages import PLAN_TRAILER, TASK_TRAILER
from gitstate.model.task import Task
from gitstate.store.statistics import landed_tasks


class Span(NamedTuple):
    """The two commits whose difference is a landed task's change."""

    before: str
    after: str
    landed_as: str
    """The commit on the target that stands for it."""


def require_landed(task: Task) -> None:
    if task.untrusted or task.frozen:
        raise GrindError(f"{task.id} is not acted on. See: {command_line(task, 'get')}")
    if not task.landing:
        purpose, verb = ("To give it up", "abandoned") if task.is_open else ("To run it again", "reopen")
        raise GrindError(f"{task.id} has not landed. {purpose}: {command_line(task, verb)}")


def landed_span(workspace: Workspace, task: Task, place: str) -> Span:
    """The commits that a task landed as. `place` is the target's ref."""
    repository, landing, change = workspace.repository, task.landing, task.change
    assert landing
    again = f"To have it done again: {command_line(task, 'reopen')}"
    if landing.unproven or (change and change.no_change):
        raise GrindError(f"git shows no change of {task.id}, so there is nothing to revert. {again}")
    if not is_in(workspace, task, place):
        raise GrindError(f"{task.id} is not on {landing.target} here; pull first, if it landed elsewhere")
    commit = _landed_as(workspace, task, place)
    has_change = change and all(x and repository.resolve(x) for x in (change.base, change.commit))
    # A request that was merged whole brings a commit for each round of rework, with merges between them.
    is_in_parts = task.pull_request and _count_naming(workspace, task, place) > 1
    if (
        change
        and has_change
        and (change.commit == commit or is_in_parts or not _is_own(workspace, task, commit))
    ):
        return Span(change.base, change.commit, commit)
    before = repository.resolve(commit) and repository.resolve(f"{commit}^")
    if not before:
        raise GrindError(f"the commit before {commit[:12]} is not in this clone; fetch more of its history")
    while _is_own(workspace, task, before) and not repository.is_ancestor(before, task.since):
        before = repository.resolve(f"{before}^")
    return Span(before, commit, commit)


def reverted_by(workspace: Workspace, task: Task, place: str) -> str:
    """The commit that has undone it already, or nothing."""
    return next((commit for undone, commit in reverted(workspace, place) if undone.key == task.key), "")


def landed_dependants(workspace: Workspace, task: Task, place: str) -> list[Task]:
    """The landed tasks that depend on this one.

    Those that are still on the target and were blocked by it, directly or through others. Latest first.
    """
    landed = [other for other in landed_tasks(workspace.store.database) if other.definition.blocked_by]
    ids = {task.id}
    while more := {x.id for x in landed if x.id not in ids and not ids.isdisjoint(x.definition.blocked_by)}:
        ids |= more
    undone = {task.key, *(other.key for other, _ in reverted(workspace, place))}
    return [other for other in landed if other.id in ids - {task.id} and other.key not in undone]


def _landed_as(workspace: Workspace, task: Task, place: str) -> str:
    """The target may have been rebased since."""
    assert task.landing
    repository, commit = workspace.repository, task.landing.commit
    if repository.is_ancestor(commit, repository.resolve(place)):
        return commit
    named = workspace.store.index.commits_naming(place, task.id)
    return next((x for x in named if all(repository.is_ancestor(other, x) for other in named)), commit)


def _count_naming(workspace: Workspace, task: Task, place: str) -> int:
    named = workspace.store.index.commits_naming(place, task.id)
    return sum(not workspace.repository.is_ancestor(commit, task.since) for commit in named)


def _is_own(workspace: Workspace, task: Task, commit: str) -> bool:
    lines = workspace.repository.message(commit).split("\n") if commit else []
    return any(f"{name}: {task.id}" in lines for name in (TASK_TRAILER, PLAN_TRAILER))
