"""What setup and the project's other commands need of a worktree, be it a slot or a person's."""

from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from gitstate import toolchains
from gitstate.git.worktree import Worktree
from gitstate.model.task import Task
from gitstate.runner.context import Run
from gitstate.runner.worktrees.memory import read_memory, write_memory
from gitstate.sandbox.policy import Access


class ConfinedWorktree(ABC):
    """A worktree at `path` that commands run in, confined, with a `folder` for what belongs beside it."""

    needs_setup = True
    """False where the dependencies are the user's own, which setup would delete and install again."""

    def __init__(self, run: Run, number: int, folder: Path, path: Path) -> None:
        self.run = run
        self.number = number
        self.folder = folder
        self.owner = str(folder)
        self.path = path
        self.temp = folder / "tmp"
        self.temp.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.own_variables = {
            "GRIND_SLOT": str(number),
            "TG_INSTANCE_ID": str(number),
            "TG_TARGET": run.config.target,
            "TG_FOLLOW_UPS": run.settings.follow_ups,
        }
        self.environ = run.repository.environ | self.own_variables
        self.base = ""
        """Where the worktree's commit leaves the target, or its footing, as of the last loan."""
        self.footing = ""
        """The blocker's commit that the task being worked here stands on, if it does."""
        self.project = toolchains.Folder(path)
        self.memory = read_memory(folder / "memory.json")
        self.clean_at = ""
        """The commit that the worktree is known to be exactly, if any."""

    @cached_property
    @abstractmethod
    def worktree(self) -> Worktree:
        """Through the git directory that the runner uses."""

    @property
    @abstractmethod
    def lent_git_dir(self) -> Path:
        """The git directory that processes see."""

    @abstractmethod
    def head(self) -> str: ...

    @abstractmethod
    def git_access(self, *, is_setup: bool) -> Access: ...

    def lend(self, *, is_setup: bool = False) -> None:
        """Makes the worktree ready for a process."""
        self.clean_at, head = "", self.head()
        self.base = self.run.repository.merge_base(self.footing or self.run.target.tip(), head) or head

    def remember(self, **changes: object) -> None:
        self.memory = replace(self.memory, **changes)
        write_memory(self.folder / "memory.json", self.memory)

    @property
    def private(self) -> set[str]:
        """Files that are in the worktree and belong in no commit."""
        return {*self.memory.made_by_setup, *self.memory.included}

    def logs(self, task: Task) -> Path:
        return self.run.workspace.folder / "logs" / task.key
