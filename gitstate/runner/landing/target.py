"""The branch that work starts from and lands on: here, or on a remote."""

import random
import time
from collections.abc import Sequence

from gitstate.actions.checkout import InTheWay, fast_forward
from gitstate.actions.completion import complete_by_trailer
from gitstate.actions.settle import read_trailers
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.model.task import Task
from gitstate.sources.tasksmd.parse import parse
from gitstate.store.remote import Push, Raced, Rejected, Remote, Unreachable

_MOST_REFUSALS = 8
_LONGEST_BACKOFF = 5.0
NEWER_ENTRY = (
    "its entry was changed or removed on the remote, and your branch lacks that; try: git pull --rebase"
)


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

    def publish(self, old: str, new: str, tasks: Sequence[Task], fence: Sequence[Push]) -> bool:
        """False when the branch has moved on from `old`. Raises `InTheWay` when it cannot move at all."""
        with self.workspace.store.locked():  # As in `follow`: git refuses a second merge in one checkout.
            if self.tip() != old:
                return False
            try:
                fast_forward(self.workspace, self.branch, old, new, tasks)
            except InTheWay:
                if self.tip() != old:
                    return False
                raise
        return True

    def has_newer_entry(self, task: Task) -> bool:
        """Whether the queue is read from a copy that lacks an edit to the task's entry."""
        return False

    def notice_landing(self, key: str) -> None:
        """Completes a task that is on the branch already. Nobody else does while we hold its lease.

        The branch moves before the completion is logged, and the answer to a push can be lost.
        """
        workspace, index = self.workspace, self.workspace.store.index
        task = index.task(key)
        if task and task.is_open and task.change and not (task.frozen or task.untrusted):
            read_trailers(workspace, self.branch)
            for commit in index.commits_naming(self.place, task.id):
                complete_by_trailer(workspace, task, commit)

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
        self._fork = ("", ""), ""
        """Where the local branch and the remote's part, as of these tips."""
        self._setbacks = 0
        self._refusals = 0
        """Failures in a row while the branch stood still."""

    def tip(self) -> str:
        tip = self.workspace.repository.resolve(self.place)
        if not tip:
            name = self.remote.name
            raise GrindError(
                f"{name} has no branch {self.branch}; push it first: git push {name} {self.branch}"
            )
        return tip

    def publish(self, old: str, new: str, tasks: Sequence[Task], fence: Sequence[Push]) -> bool:
        """One atomic push moves the branch and removes the leases, so a holder that lost one cannot land."""
        repository, is_shared = self.workspace.repository, bool(self.workspace.settings.remote)
        pushes = [Push(f"refs/heads/{self.branch}", new), *fence]
        try:
            self.remote.push(pushes, is_code=True)
        except (Rejected, Unreachable) as cause:
            self._setbacks += 1
            if self._setbacks > 1:
                time.sleep(random.uniform(0, min(0.05 * 2 ** min(self._setbacks, 16), _LONGEST_BACKOFF)))
            self.remote.fetch(self.branch, state=is_shared)
            if not repository.is_ancestor(new, self.tip()):  # Otherwise only the answer was lost.
                self._weigh(cause, has_moved=self.tip() != old)
                return False
        self._setbacks = self._refusals = 0
        if not repository.is_ancestor(new, self.tip()):  # A clone of one branch does not track the others.
            self.remote.fetch(self.branch, state=False)
        self.follow(self.remote, tasks)
        return True

    def has_newer_entry(self, task: Task) -> bool:
        repository, entry = self.workspace.repository, self.workspace.store.board.entry(task.key)
        if not (entry and (source := entry.source)):
            return False
        tips = self.local_tip(), self.tip()
        if tips[0] == tips[1] or _has_block(repository.read_file(tips[1], source.path), source.digest):
            return False
        known, fork = self._fork
        if known != tips:
            self._fork = tips, (fork := repository.merge_base(*tips))
        return _has_block(repository.read_file(fork, source.path), source.digest)

    def _weigh(self, cause: GrindError, *, has_moved: bool) -> None:
        self._refusals = 0 if has_moved else self._refusals + 1
        if self._refusals >= (_MOST_REFUSALS if isinstance(cause, Raced | Unreachable) else 1):
            self._setbacks = self._refusals = 0
            raise Refusal(f"{self.remote.name} refused the push to {self.branch}: {cause}") from None


def _has_block(file: bytes | None, digest: str) -> bool:
    return any(entry.digest == digest and entry.status == "open" for entry in parse(file or b"").entries)
