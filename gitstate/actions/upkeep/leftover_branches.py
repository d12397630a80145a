"""The branches that tasks were worked on, with their worktrees."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from gitstate.actions.completion import find_landing
from gitstate.actions.task_worktrees import worktrees_folder
from gitstate.actions.upkeep.leftovers import Leftover, Status, has_landed
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.git.process import NO_HOOKS
from gitstate.git.worktree import Worktree
from gitstate.model.caches import is_cache
from gitstate.model.task import Task
from gitstate.toolchains import Folder, is_generated


def branches(workspace: Workspace, tasks: Sequence[Task], given_up: str = "") -> Iterator[Leftover]:
    """The branches and worktrees that these tasks have left.

    `given_up` is the key of an open task to treat as finished.
    """
    existing, checkouts = workspace.repository.refs("refs/heads/"), _checkouts(workspace)
    owners: dict[str, list[Task]] = {}
    for task in tasks:
        for name in (task.branch, task.pull_request.branch if task.pull_request else ""):
            owners.setdefault(name, []).append(task)
    for name, path in checkouts.items():
        # A runner that takes a task back forgets its branch, and a deleted task is in no list.
        if _is_ours(workspace, path) and (maker := workspace.store.index.task(path.parent.name)):
            owners.setdefault(name, [maker])
    for name, claimants in sorted(owners.items()):
        if tip := existing.get(f"refs/heads/{name}"):
            task = max(claimants, key=lambda task: (task.is_open and task.key != given_up, task.updated_at))
            branch = _Branch(workspace, task, name, tip, checkouts.get(name))
            status, detail = branch.judge(task.is_open and task.key != given_up)
            yield Leftover("branch", name, status, detail, branch.remove, task, branch.path)


class _Branch:
    def __init__(self, workspace: Workspace, task: Task, name: str, tip: str, path: Path | None) -> None:
        self._workspace = workspace
        self._repository = workspace.repository
        self._task = task
        self._name = name
        self._tip = tip
        self.path = path

    def judge(self, in_use: bool) -> tuple[Status, str]:
        repository, path, target = self._repository, self.path, self._workspace.target_of(self._task)
        if self._name in (target, repository.default_branch, "main", "master"):
            return "protected", "work lands on it"
        if path and (path == repository.checkout or (path / ".git").is_dir()):
            return "current", "it is checked out here or in the main working copy"
        if in_use:
            return "active", f"its task is in {self._task.state}"
        status: Status
        if unsaved := self._unsaved_file():
            status, detail = "dirty", f"its worktree has files that no commit holds, such as {unsaved}"
        elif not self._is_merged(target):
            status, detail = "unmerged", f"it has commits that {target} lacks"
        else:
            return "clean", f"all of it is on {target}"
        if path and _is_ours(self._workspace, path):
            return status, detail
        return "protected", f"{detail}, and is not in a worktree of git grind's"

    def remove(self, forced: bool) -> None:
        git = self._repository.git
        if self._repository.tip(self._name) != self._tip or (not forced and self._unsaved_file()):
            raise GrindError("it has just changed")
        if self.path:
            git.run("worktree", "remove", "--force", str(self.path))
            if _is_ours(self._workspace, self.path) and not any(self.path.parent.iterdir()):
                self.path.parent.rmdir()
        git.run(*NO_HOOKS, "branch", "--quiet", "-D", "--", self._name)

    def _unsaved_file(self) -> str:
        """One that no commit holds and no tool would make again. An ignored file may be the only copy."""
        if not (self.path and self.path.is_dir()):
            return ""
        status = Worktree(self._repository.git_in(self.path)).status()
        ignored = status.ignored
        if _is_ours(self._workspace, self.path):
            ignored = [path for path in ignored if not is_generated(path, Folder(self.path))]
        loose = (path for path in (*status.untracked, *ignored) if not is_cache(path))
        return next(chain(status.changed, loose), "")

    def _is_merged(self, target: str) -> bool:
        repository, task = self._repository, self._task
        return bool(
            repository.is_ancestor(self._tip, repository.tip(target))
            or (task.change and task.change.commit == self._tip and has_landed(self._workspace, task))
            or find_landing(self._workspace, replace(task, branch=self._name), target)
        )


def _checkouts(workspace: Workspace) -> dict[str, Path]:
    lines = workspace.repository.git.text(
        "for-each-ref", "--format=%(refname:lstrip=2) %(worktreepath)", "refs/heads/"
    )
    return {name: Path(path) for name, _, path in (line.partition(" ") for line in lines.split("\n")) if path}


def _is_ours(workspace: Workspace, path: Path) -> bool:
    return path.resolve().parent.parent == worktrees_folder(workspace).resolve()
