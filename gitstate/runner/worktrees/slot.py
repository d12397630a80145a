"""A slot: one worktree that a run reuses from task to task."""

import os
import threading
from abc import abstractmethod
from collections.abc import Collection, Iterable
from pathlib import Path

from gitstate.files import delete
from gitstate.git.installed_hooks import COMMIT_HOOKS
from gitstate.git.process import Running
from gitstate.git.worktree import Status
from gitstate.model.caches import is_cache
from gitstate.runner.context import Run
from gitstate.runner.worktrees.confined import ConfinedWorktree
from gitstate.runner.worktrees.snapshots import files_and_work


class Slot(ConfinedWorktree):
    """A worktree that sessions work in, and that commits are made in.

    The runner and its processes take turns: `lend` before a process, and `take_back` after a session.
    """

    is_disposable = True
    """Whether every file in the worktree is ours to move or remove."""

    def __init__(self, run: Run, number: int, folder: Path, path: Path) -> None:
        super().__init__(run, number, folder, path)
        self.saving = threading.RLock()
        """One look at a session's work at a time, or a slow snapshot could be saved over a newer."""
        self.shelved: tuple[str, str] | None = None
        """If the last session left edits in a stash or on a branch: its tree without them, and with them."""
        self.left_out: list[str] = []
        """Why some of the last session's work would not be in its commit."""
        self.session_mark = folder / "session-began"
        """There from the start of a session until its ignored files are gone, even if the run is killed."""
        self._next_status: Running | None = None

    @abstractmethod
    def take_back(self, *, is_cut_short: bool) -> Status:
        """Turns whatever a session did, with git or without, into uncommitted changes on its base."""

    @abstractmethod
    def take_commit(self, parent: str) -> str:
        """Turns a commit that a process made on `parent` into staged changes. Returns its message."""

    def lend_to_session(self, *, read_only: bool) -> None:
        with self.saving:
            self.lend()
            if not read_only:
                self.remember(is_lent=True)
            may_write = not (read_only and self.run.config.sandbox.is_on)
            if may_write and self.is_disposable and not self.session_mark.exists():
                self.session_mark.touch()

    def mend(self) -> bool:
        """Whether there is a worktree to look at, once whatever can be put back is."""
        return True

    def reset(self, commit: str) -> Status:
        """Makes the worktree that commit exactly, apart from ignored files and dependencies."""
        self.clean_at, self.shelved, self.left_out = "", None, []
        started, self._next_status = self._next_status, None
        status = self.worktree.status(started)
        if status.head != commit or status.changed or status.branch:
            self.worktree.quit_operations()
            self.worktree.check_out(commit)
            status = self.worktree.status()
        else:
            self.worktree.update_submodules()
        self.remove_strays(status)
        return status

    def remove_strays(self, status: Status) -> None:
        private = self.private
        self.worktree.remove(path for path in status.untracked if path not in private and not is_cache(path))

    def has_commit_hooks(self) -> bool:
        repository = self.run.repository
        configured = repository.config.get("core.hookspath", self.memory.hooks.path or None)
        folder = repository.common_dir / "hooks"
        if configured is None and self.memory.hooks.scripts:
            return True
        if configured is not None:
            folder = self.path / os.path.expanduser(configured)
        return any(os.access(folder / name, os.X_OK) for name in COMMIT_HOOKS) or any(
            key.startswith("hook.") for key in repository.config
        )

    def committed(self, commit: str) -> None:
        """Everything in the worktree went into this commit. Unless hooks ran, git need not be asked again."""
        self.clean_at = "" if self.has_commit_hooks() or self.worktree.has_submodules() else commit

    def rest(self) -> None:
        """Nothing will touch the worktree before the next reset, so git can look at it meanwhile."""
        if self.is_disposable and self.path.is_dir():
            self._next_status = self.worktree.start_status()

    def go_to(self, commit: str) -> None:
        if self.clean_at != commit:
            self.reset(commit)

    def close(self) -> None:
        """The worktree stays for the next run."""
        started, self._next_status = self._next_status, None
        if started:
            started.process.communicate()

    def snapshot(self) -> str:
        """The tree of the base with the work as it is now. No index is touched."""
        return self._trees()[1]

    def undo_commits(self) -> None:
        """For a session that moved the runner's own HEAD: puts that back, with the edits uncommitted."""
        files, work = self._trees()
        self.worktree.move_head(self.memory.base)
        if work != files:
            self.worktree.move_files(files, work)

    def _trees(self) -> tuple[str, str]:
        return files_and_work(self.run.repository, self.worktree, self.memory.base, self.private)

    def files_in_submodules(self) -> list[str]:
        return []

    def edits_in_submodules(self) -> dict[str, bool]:
        """The changed files that git does not ignore there, and whether each is tracked."""
        return {}

    def edits_to_users_files(self, status: Status) -> list[str]:
        """Files that this task has written, and that cannot land because they count as the user's own."""
        return []

    def move_aside(self, names: Iterable[str]) -> None:
        """Out of the worktree, to where a person can still find them."""
        for name in names:
            destination = self.folder / "aside" / (self.memory.task or "unknown") / name
            delete(destination)
            destination.parent.mkdir(parents=True, exist_ok=True)
            os.replace(self.path / name, destination)

    def unnest(self, status: Status, submodules: Collection[str] = ()) -> Status:
        """A generator may make a folder with a repository of its own. Without that, its files can land."""
        private = self.private
        while nested := [
            name
            for name in status.untracked
            if name.endswith("/") and not (name in private or is_cache(name))
        ]:
            self.worktree.stage(name for name in nested if name[:-1] in submodules)
            self.move_aside(f"{name}.git" for name in nested if name[:-1] not in submodules)
            private.update(nested)
            status = self.worktree.status()
        return status
