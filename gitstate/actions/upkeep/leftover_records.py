"""What stays of finished tasks: saved work, entries in queue files, logs and files that were set aside."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from gitstate.actions.checkout import tick_off
from gitstate.actions.upkeep.leftovers import Leftover, Status, has_landed
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.files import delete
from gitstate.model.task import Task
from gitstate.store import refs
from gitstate.store.work import drop_work

_AGEING = {"logs/*": "logs", "slots/*/aside/*": "set aside", "queue-backups/*": "queue backup"}


def saved_works(workspace: Workspace) -> Iterator[Leftover]:
    for ref in workspace.repository.refs(refs.PRIVATE_WORK):
        if task := workspace.store.index.task(refs.work_key(ref)):
            status: Status
            if task.is_open or task.frozen:
                status, detail = "active", f"its task is in {task.state}"
            elif has_landed(workspace, task):
                status, detail = "clean", "its task has landed"
            else:
                status, detail = "unmerged", "it never landed here; reopening the task goes on from it"
            yield Leftover("saved work", ref, status, detail, partial(_drop, workspace, task), task)


def finished_entries(workspace: Workspace) -> Iterator[Leftover]:
    """The entries of finished tasks that are still in queue files. The log keeps their text."""
    checkout = workspace.queue.checkout
    groups: dict[tuple[str, bool], list[Task]] = {}
    for task in workspace.store.board.finished_entries():
        if source := task.definition.source:
            groups.setdefault((source.path, not task.landing or has_landed(workspace, task)), []).append(task)
    for (path, proven), tasks in groups.items():
        ids = ", ".join(task.id for task in tasks[:10]) + (", ..." if len(tasks) > 10 else "")
        status: Status
        if checkout is None:
            status, detail = "protected", f"{workspace.queue.branch} is not checked out: {ids}"
        elif proven:
            status, detail = "clean", f"{len(tasks)} finished: {ids}"
        else:
            status, detail = "unmerged", f"completed, but not on the target branch here: {ids}"
        yield Leftover("entries", path, status, detail, partial(_take_out, workspace, path, tasks))


def old_files(workspace: Workspace, days: int) -> Iterator[Leftover]:
    """The logs and other local files that are older than `days`. Those of an open task stay, however old."""
    limit = time.time() - days * 86400
    for pattern, kind in _AGEING.items():
        for path in sorted(workspace.folder.glob(pattern)):
            task = workspace.store.index.task(path.name)
            if (
                not (task and task.is_open)
                and max(path.lstat().st_mtime, task.updated_at if task else 0) <= limit
            ):
                name, detail = str(path.relative_to(workspace.folder)), f"older than {days} day(s)"
                yield Leftover(kind, name, "clean", detail, partial(_delete, path), task, path)


def _drop(workspace: Workspace, task: Task, forced: bool) -> None:
    store = workspace.store
    with store.locked():
        if store.task(task.key).is_open:
            raise GrindError("its task has just been reopened")
        store.move(drop_work(store, task.key))


def _take_out(workspace: Workspace, path: str, tasks: list[Task], forced: bool) -> None:
    file = Path(str(workspace.queue.checkout), path)
    with workspace.store.locked():
        before = file.read_bytes()
        tick_off(workspace, tasks)
        if file.read_bytes() == before:
            raise GrindError("the file cannot be edited by block; see: git grind list")


def _delete(path: Path, forced: bool) -> None:
    delete(path)
