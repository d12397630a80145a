"""`--execution-mode current`: the user lends their own checkout, with their own environment, as the one slot."""

from gitstate.actions.checkout import tick_off
from gitstate.errors import GrindError
from gitstate.git.process import NO_HOOKS
from gitstate.git.worktree import Worktree
from gitstate.model.task import Task
from gitstate.runner.context import Run
from gitstate.runner.slot import Memory, Slot


class InPlaceSlot(Slot):
    """HEAD is detached while it works, so that the branch still gets only what is verified."""

    is_disposable = False

    def __init__(self, run: Run, number: int) -> None:
        super().__init__(run, number)
        repository, settings = run.repository, run.settings
        if not repository.checkout or repository.current_branch != run.terms.target:
            raise GrindError("--execution-mode current works on the branch that is checked out here")
        if settings.jobs > 1 or settings.land == "pull-request":
            raise GrindError("--execution-mode current takes one slot, and opens no pull request")
        self.path = repository.checkout
        self.environ = repository.environ | self.own_variables
        self.worktree = Worktree(repository.git)
        status = self.worktree.status()
        if status.changed:
            raise GrindError(
                f"--execution-mode current needs a clean checkout; commit or stash {status.changed[0]}"
            )
        self.memory = Memory(included=status.untracked)
        self.left_with: str = ""
        """A tree to leave in the checkout, uncommitted."""
        run.workspace.queue.pin()

    def remember(self, **changes: object) -> None:
        self.memory = self.memory.changed(**changes)

    def head(self) -> str:
        return self.run.repository.resolve("HEAD")

    def set_up(self, task: Task) -> bool:
        return False

    def close(self) -> None:
        git, branch = self.worktree.git, self.run.terms.target
        self.reset(self.run.target.local_tip())
        git.run(*NO_HOOKS, "checkout", "--quiet", branch, "--")
        if self.left_with:
            git.run("read-tree", "--reset", "-u", self.left_with)
            git.run("reset", "--quiet")
        self.run.workspace.queue.unpin()
        tick_off(
            self.run.workspace,
            [
                t
                for t in self.run.tally.landed
                if t.definition.source and t.definition.source.path in self.private
            ],
        )

    def _open(self, commit: str) -> None:
        self._is_open = True
