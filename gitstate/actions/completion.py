"""Finding the tasks whose change is on the target branch, which is what makes a task done."""

from contextlib import suppress

from gitstate.actions.transact import complete
from gitstate.actions.workspace import Workspace
from gitstate.git import history
from gitstate.model.apply import Refused
from gitstate.model.task import Task


def complete_by_trailer(workspace: Workspace, task: Task, commit: str) -> None:
    repository, target = workspace.repository, workspace.target_of(task)
    namesakes = workspace.store.index.tasks_with_id(task.id)
    if any(other.landing and other.landing.commit == commit for other in namesakes):
        return
    if task.since and repository.is_ancestor(commit, task.since):
        return
    # With two tasks of one id, or without the commit that it started from, only its own commit is proof.
    is_unsure = sum(other.is_open for other in namesakes) > 1 or (
        task.since and not repository.resolve(task.since)
    )
    if is_unsure and not (task.change and task.change.commit == commit):
        return
    if any(repository.is_ancestor(commit, place) for place in workspace.places_of(target)):
        with suppress(Refused):  # Another process saw it first.
            complete(workspace, [(task, commit)], target)


def find_landing(workspace: Workspace, task: Task, target: str) -> str:
    """The commit that brought the change to the target, by ancestry or as an equal patch, or nothing."""
    tips = dict.fromkeys(map(workspace.repository.resolve, workspace.places_of(target)))
    return next(filter(None, (landing_below(workspace, task, target, tip) for tip in tips)), "")


def landing_below(workspace: Workspace, task: Task, target: str, tip: str) -> str:
    repository, change = workspace.repository, task.change
    if not (change and tip):
        return ""
    own_tip = "" if task.branch == target else workspace.branch_tip(task)
    head = own_tip or change.commit
    if not (head and repository.resolve(head) and repository.resolve(change.base)):
        return ""
    fork, aside = repository.merge_base(head, tip), workspace.queue.aside()
    if fork == head:
        # A branch with no commits of its own is an ancestor too.
        made_there = history.commits_made_on(repository.git, f"refs/heads/{task.branch}") if own_tip else []
        for own in filter(None, (*made_there[:1], change.commit)):
            is_new = not repository.is_ancestor(own, change.base) and repository.is_ancestor(own, tip)
            if is_new and history.patch_id(repository, change.base, own, aside):
                return own
        return ""
    if not fork or fork == tip:
        return ""
    on_target = history.patch_ids(repository, fork, tip, aside)
    if task.reopenings:
        on_target = {
            id: commit for id, commit in on_target.items() if not repository.is_ancestor(commit, task.since)
        }
    if squashed := on_target.get(history.patch_id(repository, fork, head, aside)):
        return squashed
    rebased = history.patch_ids(repository, fork, head, aside)
    return on_target[next(iter(rebased))] if rebased and rebased.keys() <= on_target.keys() else ""
