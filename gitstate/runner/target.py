"""The branch that work starts from and lands on: here, or on a remote."""

import random
import re
import time
from collections.abc import Callable, Sequence

from gitstate.actions.checkout import InTheWay, fast_forward
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.model.task import Task
from gitstate.store.remote import Push, Rejected, Remote, Unreachable

_RACE = re.compile(r"cannot lock|failed to (?:update|lock)|incorrect old value|atomic transaction failed")


class Refusal(GrindError):
    """The remote will not take a push of the branch."""


class LocalTarget:
    def __init__(self, workspace: Workspace, branch: str, start: str) -> None:
        self.workspace = workspace
        self.branch = branch
        self.place = f"refs/heads/{branch}"
        self.start = start
        """Stands in for a branch that is yet to be made."""
        self.published: set[str] = set()
        """The commits that this run put on the branch, or is about to."""

    def tip(self) -> str:
        return self.local_tip()

    def local_tip(self) -> str:
        tip = self.workspace.repository.tip(self.branch) or self.start
        if not tip:
            raise GrindError(f"the target branch {self.branch} is gone")
        return tip

    def publish(self, old: str, new: str, tasks: Sequence[Task], fence: Callable[[], list[Push]]) -> bool:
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

    def follow(self, remote: Remote, landed: Sequence[Task] = ()) -> str:
        """Fast-forwards the user's branch to the remote's. Returns why it cannot, if it is behind."""
        repository = self.workspace.repository
        with self.workspace.store.locked():
            ours, theirs = self.local_tip(), repository.resolve(remote.tracking(self.branch))
            if theirs in ("", ours):
                return ""
            fork = repository.merge_base(ours, theirs)
            if fork != ours:
                return (
                    ""
                    if fork == theirs
                    else f"it has commits that {remote.name} lacks; join them with: git pull --rebase"
                )
            try:
                fast_forward(self.workspace, self.branch, ours, theirs, landed)
            except InTheWay as cause:
                return str(cause)
        return ""


class RemoteTarget(LocalTarget):
    """Work starts from the remote's branch, so the user's own unpushed commits stay private."""

    def __init__(self, workspace: Workspace, branch: str, start: str, remote: Remote) -> None:
        super().__init__(workspace, branch, start)
        self.remote = remote
        self.place = remote.tracking(branch)
        self._setbacks = 0

    def tip(self) -> str:
        tip = self.workspace.repository.resolve(self.place)
        if not tip:
            name = self.remote.name
            raise GrindError(
                f"{name} has no branch {self.branch}; push it first: git push {name} {self.branch}"
            )
        return tip

    def publish(self, old: str, new: str, tasks: Sequence[Task], fence: Callable[[], list[Push]]) -> bool:
        """One atomic push of the branch and the removal of the leases, so a holder that lost one cannot land."""
        repository, is_shared = self.workspace.repository, bool(self.workspace.settings.remote)
        pushes = [Push(f"refs/heads/{self.branch}", new), *fence()]
        try:
            self.remote.push(pushes, is_code=True)
        except (Rejected, Unreachable) as cause:
            self._setbacks += 1
            time.sleep(random.uniform(0, min(0.05 * 2**self._setbacks, 5)) * (self._setbacks > 1))
            self.remote.fetch(self.branch, state=is_shared)
            if not repository.is_ancestor(new, self.tip()):  # Otherwise only the answer was lost.
                is_unchanged = self.tip() == old and fence() == pushes[1:]
                may_pass = isinstance(cause, Unreachable) or _RACE.search(str(cause))
                if is_unchanged and (self._setbacks >= 4 or not may_pass):
                    self._setbacks = 0
                    raise Refusal(f"{self.remote.name} refused the push to {self.branch}: {cause}") from None
                return False
        self._setbacks = 0
        if not repository.is_ancestor(new, self.tip()):  # A clone of one branch does not track the others.
            self.remote.fetch(self.branch, state=False)
        self.follow(self.remote, tasks)
        return True
