"""Catching up with what happened in git while no hook was there to tell us."""

from typing import TYPE_CHECKING

from gitstate.model.task import Task

if TYPE_CHECKING:
    from gitstate.actions.workspace import Workspace


def settle(workspace: "Workspace") -> bool:
    """Whether anything was logged. Each question is put to git once for each position of the branches."""
    store, repository = workspace.store, workspace.repository
    before = store.index.tips()
    for branch in {
        target or workspace.settings.target or repository.default_branch
        for target in store.index.open_targets()
    }:
        read_trailers(workspace, branch)
        for task, commit in store.index.named_in_trailers(workspace.places_of(branch)):
            if workspace.target_of(task) == branch and _is_news(
                workspace, task, f"trailer {commit}", task.since
            ):
                from gitstate.actions.completion import complete_by_trailer

                complete_by_trailer(workspace, task, commit)
                _remember(workspace, task, f"trailer {commit}", task.since)
    for task in store.board.started():
        if task.change and task.is_open:
            places = (*workspace.places_of(workspace.target_of(task)), f"refs/heads/{task.branch}")
            tips = " ".join(map(repository.resolve, places))
            if _is_news(workspace, task, "tips", tips):
                from gitstate.actions.outside import follow

                follow(workspace, store.task(task.key))
                _remember(workspace, task, "tips", tips)
    return store.index.tips() != before


def read_trailers(workspace: "Workspace", branch: str) -> None:
    database = workspace.store.database
    for place in workspace.places_of(branch):
        tip, seen = workspace.repository.resolve(place), database.get(f"trailers {place}") or ""
        if tip and tip != seen:
            from gitstate.git.history import task_trailers

            since = (
                seen if seen and workspace.repository.is_ancestor(seen, tip) else ""
            )  # Or it was rewritten.
            trailers = task_trailers(workspace.repository, tip, since)
            with database.transaction():
                workspace.store.index.record_trailers(place, trailers, replacing=not since)
                database.set(f"trailers {place}", tip)


def _is_news(workspace: "Workspace", task: Task, question: str, facts: str) -> bool:
    if task.frozen or task.untrusted or workspace.store.database.get(f"{task.key} {question}") == facts:
        return False
    return not workspace.lease_on(task.key)  # Its runner will log what happens.


def _remember(workspace: "Workspace", task: Task, question: str, facts: str) -> None:
    workspace.store.database.set(f"{task.key} {question}", facts)
