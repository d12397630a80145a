"""What a worktree needs besides its commit: installed dependencies, and files copied from the user's."""

import filecmp
import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from gitstate import toolchains
from gitstate.errors import GrindError
from gitstate.files import delete, is_reached_by_link
from gitstate.git.installed_hooks import InstalledHooks, read_installed_hooks
from gitstate.git.process import split_paths
from gitstate.model.caches import is_cache
from gitstate.model.task import Task
from gitstate.sandbox.process import shell

if TYPE_CHECKING:
    from gitstate.runner.worktrees.slot import Slot

INCLUDE_FILE = ".worktreeinclude"


class SetupFailed(GrindError):
    """The command that installs the dependencies failed."""

    def __init__(self, command: str, output: str) -> None:
        super().__init__(f"the setup command failed: {command}\n{output}")
        self.command, self.output = command, output


class Dependencies:
    """Those of one slot. Setup runs again only when a file that it depends on has changed."""

    def __init__(self, slot: "Slot") -> None:
        self._slot = slot
        self._checkout = slot.run.workspace.queue.checkout or slot.run.repository.checkout

    def set_up(self, task: Task) -> bool:
        """Brings the included files and the dependencies up to date. True if that took a command."""
        slot = self._slot
        self._copy_included()
        command = slot.run.settings.setup
        if slot.memory.set_up_for == self._fingerprint() and all(
            os.path.lexists(slot.path / name) for name in slot.memory.made_by_setup[:50]
        ):
            return False
        command = command or toolchains.detect_setup(slot.project, slot.environ["PATH"])
        made = self._install(command, task) if command else []
        slot.remember(set_up_for=self._fingerprint(), made_by_setup=made)
        return bool(command)

    def find_included(self) -> None:
        slot, checkout = self._slot, self._checkout
        names: list[str] = []
        if checkout and (checkout / INCLUDE_FILE).is_file():
            listing = slot.run.repository.git_in(checkout).run(
                "ls-files", "-z", "--others", "--ignored", f"--exclude-from={INCLUDE_FILE}"
            )
            names = [
                name for name in split_paths(listing) if not is_cache(name) and (checkout / name).is_file()
            ]
        slot.worktree.remove(set(slot.memory.included) - set(names))
        slot.remember(included=names)

    def _fingerprint(self) -> str:
        """What was installed outside the sandbox may link to caches that cannot be used inside."""
        run = self._slot.run
        files = toolchains.setup_fingerprint(self._slot.project)
        return f"{run.settings.setup} {files} {run.config.sandbox.is_on}"

    def _install(self, command: str, task: Task) -> list[str]:
        """Returns the paths that setup has made, this time or before."""
        slot = self._slot
        slot.run.tell("phase", "installing dependencies", slot.number, task.id)
        slot.remember(set_up_for="", hooks=InstalledHooks())
        before = slot.worktree.status()
        _, output = slot.execute(shell(command), task, "setup")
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

    def _copy_included(self) -> None:
        slot = self._slot
        for name in slot.memory.included if self._checkout else ():
            source, copy = Path(str(self._checkout), name), slot.path / name
            if not source.is_file() or is_reached_by_link(slot.path, name):
                continue
            if copy.is_symlink() or not (copy.is_file() and filecmp.cmp(source, copy)):
                copy.parent.mkdir(parents=True, exist_ok=True)
                delete(copy)
                shutil.copy2(source, copy)
