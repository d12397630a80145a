"""Catching up with what happened in git while no hook was there to tell us."""

import os
from functools import cache

from gitstate.actions.trailers import read_trailers
from gitstate.actions.workspace import Workspace
from gitstate.git.process import GitError
from gitstate.model.task import Task


def refresh(workspace: Workspace) -> None:
    """Brings the board up to date with the refs, the queue files and what git shows has landed."""
    workspace.queue.list_again()
    workspace.store.refresh()
    workspace.sources.read()
    if settle(workspace):
        workspace.sources.read()


def settle(workspace: Workspace) -> bool:
    """Whether anything was logged. Each question is put to git once for each position of the branches."""
    store = workspace.store
    before = store.index.tips()
    if store.permits.outstanding():
        from gitstate.actions.transact import conclude_lapsed

        conclude_lapsed(workspace)
    for branch in {target or workspace.default_target for target in store.index.open_targets()}:
        read_trailers(workspace, workspace.places_of(branch))
        for task, commit in store.index.named_in_trailers(workspace.places_of(branch)):
            question = f"trailer {commit}"
            if workspace.target_of(task) == branch and _is_news(workspace, task, question, task.since):
                from gitstate.actions.completion import complete_by_trailer

                complete_by_trailer(workspace, task, commit)
                _remember(workspace, task, question, task.since)

    _follow_started(workspace)
    return store.index.tips() != before


def _follow_started(workspace: Workspace) -> None:
    store, repository = workspace.store, workspace.repository

    @cache
    def arrivals(branch: str) -> list[str]:
        return [store.database.get(f"plain {place}") or "-" for place in workspace.places_of(branch)]

    @cache
    def changed(old: str, new: str) -> set[str] | None:
        try:
            return set() if old == new else set(repository.changed_paths(old, new))
        except GitError:
            return None

    def own_paths(task: Task, head: str) -> set[str] | None:
        name = f"paths {task.change and task.change.base} {head}"
        if (known := store.database.get(name)) is not None:
            return set(os.fsdecode(known).split("\0"))
        if paths := changed(task.change.base, head) if task.change else None:
            store.database.set(name, os.fsencode("\0".join(paths)))
        return paths

    for task in store.board.started():
        head = workspace.branch_tip(task) or (task.change and task.change.commit) or "-"
        now = [head, *arrivals(workspace.target_of(task))]
        if not _is_news(workspace, task, "tips", " ".join(now)):
            continue
        then = str(store.database.get(f"{task.key} tips")).split()
        # If the work stood still, it can only have arrived with commits that changed its files.
        paths = own_paths(task, head) if then[0] == head and len(then) == len(now) else None
        touched = (changed(old, new) for old, new in zip(then[1:], now[1:], strict=False))
        is_unaffected = paths and all(others is not None and paths.isdisjoint(others) for others in touched)
        if not is_unaffected and (task := store.task(task.key)).is_open:
            from gitstate.actions.outside import follow

            follow(workspace, task)
        _remember(workspace, task, "tips", " ".join(now))


def _is_news(workspace: Workspace, task: Task, question: str, facts: str) -> bool:
    if task.frozen or task.untrusted or workspace.store.database.get(f"{task.key} {question}") == facts:
        return False
    return not workspace.lease_on(task.key)  # Its runner will log what happens.


def _remember(workspace: Workspace, task: Task, question: str, facts: str) -> None:
    workspace.store.database.set(f"{task.key} {question}", facts)
