"""Preparing a person's worktree: its dependencies, their shell's variables, and the agent's conversation."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from gitstate import toolchains
from gitstate.actions.staging import made_by_setup, note_made_by_setup, stageable
from gitstate.actions.task_worktrees import worktrees_folder
from gitstate.actions.transcripts import transcripts
from gitstate.actions.workspace import Workspace
from gitstate.agents.conversations import resume_command
from gitstate.files import delete
from gitstate.git.worktree import Worktree
from gitstate.model.task import Task
from gitstate.runner.context import Run
from gitstate.runner.worktrees.confined import ConfinedWorktree
from gitstate.runner.worktrees.dependencies import find_included, set_up
from gitstate.sandbox.policy import Access

_WORKING_ROLES = ("implement", "fix", "resolve")
_FOR_AGENTS_ONLY = ("CI", "PIPENV_YES")


def install_dependencies(run: Run, task: Task) -> None:
    """Runs setup in the worktree that a person has opened for a task.

    Setup is confined as in a run, since it is code that an agent may have edited.

    What it makes or changes is kept out of the task's work. Raises `SetupFailed`.
    """
    with (
        TemporaryDirectory(dir=run.workspace.folder, prefix="open-") as folder,
        environment(run.workspace, task) as environ,
    ):
        slot = _PersonsWorktree(run, Path(folder), Path(task.worktree), environ)
        worktree = slot.worktree
        find_included(slot)
        kept = made_by_setup(worktree)
        # A copy that is there already may have been edited.
        slot.remember(included=[x for x in slot.memory.included if not os.path.lexists(slot.path / x)])
        before = worktree.tree_with(*stageable(worktree, worktree.status(), kept))
        pointer = slot.path / ".git"
        pointed_at = pointer.read_bytes()
        try:
            set_up(slot, task)
        finally:
            delete(pointer)  # The person's git follows it, and not every sandbox can protect it.
            pointer.write_bytes(pointed_at)
            note_made_by_setup(worktree, slot.private)
            after = worktree.tree_with(*stageable(worktree, worktree.status(), kept | slot.private))
            if after != before:
                worktree.move_files(after, before)


@contextmanager
def environment(workspace: Workspace, task: Task) -> Iterator[dict[str, str]]:
    """The user's own variables, with the worktree's dependencies in place of their checkout's."""
    environ, path = workspace.repository.environ, Path(task.worktree)
    checkouts = [x for x in (workspace.repository.checkout, workspace.queue.checkout) if x and x != path]
    own = toolchains.slot_environment(environ, path, checkouts)
    try:
        yield {name: value for name, value in own.items() if name not in _FOR_AGENTS_ONLY or name in environ}
    finally:
        delete(path.with_name(f"{path.name}.bin"))


def is_own_worktree(workspace: Workspace, task: Task) -> bool:
    """Whether we made the task's worktree.

    False where the task's branch is checked out in a working copy of the user's, which we leave be.
    """
    return Path(task.worktree).resolve().is_relative_to(worktrees_folder(workspace).resolve())


def conversation(workspace: Workspace, task: Task) -> str:
    """The command that continues the last working session held here, or nothing."""
    scratch = Worktree(workspace.repository.git_in(Path(task.worktree))).git_dir
    sessions = [x.path for x in transcripts(workspace, task.key) if x.purpose in _WORKING_ROLES]
    commands = (resume_command(path, workspace.repository.environ, scratch) for path in reversed(sessions))
    return next(filter(None, commands), "")


class _PersonsWorktree(ConfinedWorktree):
    """A person's worktree, as a place to run setup.

    Only setup runs in it, and may not write to its git directory, which is part of the user's.
    """

    def __init__(self, run: Run, folder: Path, path: Path, environ: dict[str, str]) -> None:
        super().__init__(run, 0, folder, path)
        self.environ = environ | self.own_variables | {"CI": "true"}

    @cached_property
    def worktree(self) -> Worktree:
        """The person's worktree.

        Its git directory is found before setup runs, which could point `.git` at one of its own.
        """
        repository = self.run.repository
        git = repository.git_in(self.path)
        location = {"GIT_DIR": str(Worktree(git).git_dir), "GIT_WORK_TREE": str(self.path)}
        return Worktree(
            git.with_environ(**self.run.config.slot_config.overrides(repository.environ), **location)
        )

    @property
    def lent_git_dir(self) -> Path:
        return self.worktree.git_dir

    def head(self) -> str:
        return self.worktree.git.text("rev-parse", "HEAD")

    def git_access(self, *, is_setup: bool) -> Access:
        return Access(readable=(self.path.parent,), read_only=(self.path / ".git",))
