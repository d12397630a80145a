"""Opening the repository that a command works on."""

import sqlite3
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from gitstate.actions.settle import refresh
from gitstate.actions.workspace import Workspace
from gitstate.git.batch import require_recent
from gitstate.git.process import GitError

T = TypeVar("T")


def in_workspace(routine: Callable[[Workspace], T], flags: Mapping[str, str] | None = None) -> T:
    with Workspace(Path.cwd(), flags) as workspace:
        workspace.store.progress = _show_progress if sys.stderr.isatty() else None
        try:
            return routine(workspace)
        except GitError:
            require_recent(workspace.repository.git)
            raise
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.OperationalError):
                raise
            workspace.store.database.discard()  # The index is damaged, and it is only a cache.
            if workspace.store.has_written:
                raise
    with Workspace(Path.cwd(), flags) as workspace:
        return routine(workspace)


def on_board(routine: Callable[[Workspace], T], flags: Mapping[str, str] | None = None) -> T:
    """Calls the routine with a workspace whose tasks are up to date."""

    def refreshed(workspace: Workspace) -> T:
        refresh(workspace)
        return routine(workspace)

    return in_workspace(refreshed, flags)


def _show_progress(done: int, total: int) -> None:
    from git_grind.index_progress import show

    show(done, total)
