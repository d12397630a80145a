"""A workspace that a server keeps open between requests."""

import sqlite3
import threading
from collections.abc import Callable
from pathlib import Path

from git_grind.opening import T, in_workspace
from gitstate.actions.workspace import Workspace
from gitstate.files import stamp
from gitstate.git.config_files import ConfigFiles


class KeptWorkspace:
    """A workspace that is reused from one request to the next.

    Opening one costs more than a read, so it stays open until something that it has cached changes.
    """

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._open: tuple[Workspace, ConfigFiles, object] | None = None

    def use(self, routine: Callable[[Workspace], T]) -> T:
        if not self._turn.acquire(blocking=False):  # A slow call must not hold up the others.
            return in_workspace(routine)
        try:
            return routine(self._current())
        except sqlite3.DatabaseError:
            has_written = bool(self._open and self._open[0].store.has_written)
            self._close()
            if has_written:
                raise
            return in_workspace(routine)
        finally:
            self._turn.release()

    def _current(self) -> Workspace:
        if self._open:
            workspace, config_files, cache_key = self._open
            # Where another branch than this one is checked out can change unseen.
            if not (
                workspace.queue.branch != workspace.repository.current_branch
                or workspace.settings.target
                or config_files.have_changed()
            ) and cache_key == _cache_key(workspace):
                workspace.store.has_written = False
                return workspace
            self._close()
        workspace = Workspace(Path.cwd())
        self._open = workspace, ConfigFiles(workspace.repository), _cache_key(workspace)
        return workspace

    def _close(self) -> None:
        if self._open:
            workspace, self._open = self._open[0], None
            workspace.__exit__()


def _cache_key(workspace: Workspace) -> object:
    repository = workspace.repository
    shared = ("reftable/tables.list", "refs/remotes/origin/HEAD", "grind/writer")
    files = (
        repository.git_dir / "HEAD",
        repository.git_dir / shared[0],
        *(repository.common_dir / name for name in shared),
    )
    tips = repository.tip(workspace.start_branch), repository.tip(repository.default_branch)
    return [stamp(file) for file in files], stamp(workspace.store.database.path)[:1], tips
