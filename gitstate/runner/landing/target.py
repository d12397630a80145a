"""The branch that work starts from and lands on: here, or on a remote."""

from collections.abc import Sequence

from gitstate.actions.checkout import InTheWay, fast_forward
from gitstate.actions.completion import complete_by_trailer
from gitstate.actions.trailers import read_trailers
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.model.task import Task
from gitstate.store.remote import Remote


class Target:
    """The target branch. With a `remote`, it is that remote's, so unpushed commits stay private."""

    def __init__(self, workspace: Workspace, branch: str, start: str, remote: Remote | None = None) -> None:
        self._workspace = workspace
        self.branch = branch
        self.remote = remote
        self.place = remote.tracking(branch) if remote else f"refs/heads/{branch}"
        self.start = start
        """Stands in for a branch that is yet to be made."""
        self.published: set[str] = set()
        """The commits that this run has put on the branch, or is about to."""

    def tip(self) -> str:
        if not self.remote:
            return self.local_tip()
        if tip := self._workspace.repository.resolve(self.place):
            return tip
        name = self.remote.name
        raise GrindError(f"{name} has no branch {self.branch}; push it first: git push {name} {self.branch}")

    def local_tip(self) -> str:
        tip = self._workspace.repository.tip(self.branch) or self.start
        if not tip:
            raise GrindError(f"the target branch {self.branch} is gone")
        return tip

    def notice_landing(self, key: str) -> None:
        """Completes a task that is on the branch already. Nobody else does while we hold its lease.

        The branch moves before the completion is logged, and the answer to a push can be lost.
        """
        workspace, index = self._workspace, self._workspace.store.index
        task = index.task(key)
        if task and task.is_open and not (task.frozen or task.untrusted):
            places = workspace.places_of(self.branch)
            read_trailers(workspace, places)
            for commit in (commit for place in places for commit in index.commits_naming(place, task.id)):
                complete_by_trailer(workspace, task, commit)

    def follow(self, remote: Remote, landed: Sequence[Task] = ()) -> str:
        """Fast-forwards the user's branch to the remote's. Returns why it cannot, if it is behind."""
        repository = self._workspace.repository
        with self._workspace.store.locked():
            ours, theirs = self.local_tip(), repository.resolve(remote.tracking(self.branch))
            if theirs in ("", ours) or (fork := repository.merge_base(ours, theirs)) == theirs:
                return ""
            if fork != ours:
                return f"it has commits that {remote.name} lacks; join them with: git pull --rebase"
            try:
                fast_forward(self._workspace, self.branch, ours, theirs, landed)
            except InTheWay as cause:
                return str(cause)
        return ""
