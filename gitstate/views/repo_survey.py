"""Looking into registered repositories. One that cannot be opened spoils no other."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import msgspec

from gitstate.actions.envelope import Document
from gitstate.actions.queries import notices
from gitstate.actions.repos import RegisteredRepo, existing_path, registered
from gitstate.actions.settle import refresh
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.views.activity import running
from gitstate.views.figures import needing_you
from gitstate.views.overview import upkeep

UNREADABLE = (GrindError, OSError, sqlite3.Error)


@contextmanager
def every_workspace() -> Iterator[tuple[dict[str, Workspace], list[str]]]:
    """Opens and refreshes each registered repository. Gives them by name, and why any would not open."""
    workspaces, problems = {}, []
    with ExitStack() as stack:
        for repo in registered():
            try:
                workspace = stack.enter_context(Workspace(existing_path(repo)))
                refresh(workspace)
                workspaces[repo.name] = workspace
            except UNREADABLE as error:
                problems.append(f"{repo.name}: {error}")
        yield workspaces, problems


def describe(repo: RegisteredRepo) -> Document:
    """The state of one registered repository. `problems` keep it from being used; `notices` do not."""
    facts: Document = {"id": repo.id, "name": repo.name, "path": str(repo.path)}
    try:
        with Workspace(existing_path(repo)) as workspace:
            refresh(workspace)
            workspace.settings.freeze()
            return facts | _state(workspace)
    except UNREADABLE as error:
        return facts | {"problems": [str(error)], "notices": []}


def _state(workspace: Workspace) -> Document:
    board = workspace.store.board
    fatal = [notice.text for notice in workspace.sources.notices() if notice.fatal]
    return {
        "target": workspace.target,
        "remote": workspace.settings.remote or None,
        "folder": str(workspace.folder),
        "counts": board.counts(),
        "running": len(running(workspace)),
        "needs_you_total": len(needing_you(workspace, running(workspace))),
        "usage": msgspec.structs.asdict(board.total_usage()),
        "problems": fatal,
        "notices": [text for text in (*notices(workspace), *upkeep(workspace)) if text not in fatal],
    }
