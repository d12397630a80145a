"""The branch that work starts from and lands on."""

from collections.abc import Sequence

from gitstate.actions.checkout import InTheWay, fast_forward
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.model.task import Task


class LocalTarget:
    def __init__(self, workspace: Workspace, branch: str) -> None:
        self.workspace = workspace
        self.branch = branch
        self.assumed = ""
        """For a dry run, in which a branch that is absent is not made."""
        self.published: set[str] = set()
        """The commits that this run put on the branch, or is about to."""

    def tip(self) -> str:
        tip = self.workspace.repository.tip(self.branch) or self.assumed
        if not tip:
            raise GrindError(f"the target branch {self.branch} is gone")
        return tip

    def publish(self, old: str, new: str, tasks: Sequence[Task]) -> bool:
        """False when the branch has moved on from `old`. Raises `InTheWay` when it cannot move at all."""
        if self.tip() != old:
            return False
        try:
            fast_forward(self.workspace, self.branch, old, new, tasks)
        except InTheWay:
            if self.tip() != old:
                return False
            raise
        return True
