"""What a worktree needs besides its commit: installed dependencies, and files copied from the user's."""

import filecmp
import os
import shutil
from pathlib import Path

from gitstate import toolchains
from gitstate.errors import GrindError
from gitstate.files import delete, is_reached_by_link
from gitstate.git.installed_hooks import InstalledHooks, read_installed_hooks
from gitstate.git.process import split_paths
from gitstate.model.caches import is_cache
from gitstate.model.task import Task
from gitstate.runner.worktrees.commands import execute
from gitstate.runner.worktrees.confined import ConfinedWorktree
from gitstate.sandbox.process import shell

INCLUDE_FILE = ".worktreeinclude"


class SetupFailed(GrindError):
    """The command that installs the dependencies failed."""

    def __init__(self, command: str, output: str) -> None:
        super().__init__(f"the setup command failed: {command}\n{output}")
        self.command, self.output = command, output


def set_up(slot: ConfinedWorktree, task: Task) -> bool:
    """Brings the included files and the dependencies up to date. True if that took a command.

    Setup runs again only when a file that it depends on has changed.
    """
    if not slot.needs_setup or slot.clean_at:  # A commit that was just made here had its setup first.
        return False
    _copy_included(slot)
    command = slot.run.settings.setup
    if slot.memory.set_up_for == _fingerprint(slot) and all(
        os.path.lexists(slot.path / name) for name in slot.memory.made_by_setup[:50]
    ):
        return False
    tools = slot.run.config.sandbox.tools_without_tokens
    prefers_pip = toolchains.is_index_for_pip_alone(slot.run.repository.environ)
    command = command or toolchains.detect_setup(
        slot.project, slot.environ["PATH"], tools, prefers_pip=prefers_pip
    )
    made = _install(slot, command, task) if command else []
    slot.remember(set_up_for=_fingerprint(slot), made_by_setup=made)
    return bool(command)


def find_included(slot: ConfinedWorktree) -> None:
    checkout = _checkout(slot)
    names: list[str] = []
    if checkout and (checkout / INCLUDE_FILE).is_file():
        listing = slot.run.repository.git_in(checkout).run(
            "ls-files", "-z", "--others", "--ignored", f"--exclude-from={INCLUDE_FILE}"
        )
        names = [name for name in split_paths(listing) if not is_cache(name) and (checkout / name).is_file()]
    slot.worktree.remove(set(slot.memory.included) - set(names))
    slot.remember(included=names)


def _fingerprint(slot: ConfinedWorktree) -> str:
    """What was installed outside the sandbox may link to caches that cannot be used inside."""
    run = slot.run
    files = toolchains.setup_fingerprint(slot.project)
    sandbox = run.config.sandbox
    return " ".join((run.settings.setup, files, str(sandbox.is_on), *sorted(sandbox.tools_without_tokens)))


def _install(slot: ConfinedWorktree, command: str, task: Task) -> list[str]:
    """Returns the paths that setup has made, this time or before."""
    slot.run.tell("phase", "installing dependencies", slot.number, task.id)
    slot.remember(set_up_for="", hooks=InstalledHooks())
    before = slot.worktree.status()
    _, output = execute(slot, shell(command), task, "setup")
    slot.remember(hooks=read_installed_hooks(slot.lent_git_dir, slot.run.repository.common_dir / "hooks"))
    after = slot.worktree.status()
    new = {*after.untracked, *after.ignored} - {*before.untracked, *before.ignored}
    made = sorted(
        name
        for name in {*slot.memory.made_by_setup, *new}
        if os.path.lexists(slot.path / name) and (name in after.ignored or not is_cache(name))
    )
    if output:
        slot.remember(made_by_setup=made)
        raise SetupFailed(command, output)
    return made


def _copy_included(slot: ConfinedWorktree) -> None:
    for name in slot.memory.included if _checkout(slot) else ():
        source, copy = Path(str(_checkout(slot)), name), slot.path / name
        if not source.is_file() or is_reached_by_link(slot.path, name):
            continue
        if copy.is_symlink() or not (copy.is_file() and filecmp.cmp(source, copy)):
            copy.parent.mkdir(parents=True, exist_ok=True)
            delete(copy)
            shutil.copy2(source, copy)


def _checkout(slot: ConfinedWorktree) -> Path | None:
    return slot.run.workspace.queue.checkout or slot.run.repository.checkout
