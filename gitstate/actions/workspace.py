"""A repository with its settings and state: what every action is given."""

import hashlib
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from gitstate.errors import GrindError
from gitstate.git.batch import ObjectReader, RefWriter
from gitstate.git.process import Git
from gitstate.git.repository import IDENTITY, LIST_REFS, PROBES, Repository
from gitstate.model.names import slug
from gitstate.model.task import Task
from gitstate.settings import Settings
from gitstate.sources.issues import IssueSource
from gitstate.sources.queue_files import LISTING, QueueFiles, RemoteCopy
from gitstate.sources.sources import Sources
from gitstate.store import refs
from gitstate.store.store import Store

if TYPE_CHECKING:
    from gitstate.screen.screen import Screen
    from gitstate.store.leases import Lease, Leases
    from gitstate.store.remote import Remote


def look_ahead(folder: Path, *, writes: bool) -> None:
    """Starts the git commands that opening and refreshing will need, to run while Python imports."""
    Git(folder, os.environ).start_early(
        *PROBES,
        (*LIST_REFS, *refs.STATE),
        LISTING,
        ObjectReader.arguments,
        *([IDENTITY, RefWriter.arguments] if writes else []),
    )


class Workspace:
    """An open repository, with its settings, its state and its sources of tasks."""

    def __init__(self, folder: Path, flags: Mapping[str, str] | None = None) -> None:
        self.repository = Repository(folder)
        self.settings = Settings(self.repository, flags or {}, lambda: self.start_branch)
        self.store = Store(self.repository, lambda: self.start_branch, self.settings.key_file)
        is_flag = self.settings.lookup(Settings.queue)[1] in (Settings.queue.flag, Settings.queue.variable)
        self.issues = IssueSource(self.store)
        self.queue = QueueFiles(
            self.store,
            self.start_branch,
            self.target,
            self._remote_copy(),
            self.settings.queue,
            is_flag=is_flag,
            other_ids=self.issues.ids,
        )
        self.sources = Sources(self.store, {"file": self.queue, "issue": self.issues})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            if "leases" in self.__dict__:
                self.leases.close()
        finally:
            if "screen" in self.__dict__:
                self.screen.close()
            self.store.close()
            self.repository.close()

    @cached_property
    def target(self) -> str:
        """The branch that a run started here would land on."""
        return self.settings.target or self._own_branch

    @cached_property
    def start_branch(self) -> str:
        """The target, or the branch that it will be made from."""
        return self.target if self.settings.target and self.repository.tip(self.target) else self._own_branch

    @property
    def _own_branch(self) -> str:
        return self.repository.current_branch or self.repository.default_branch

    @cached_property
    def folder(self) -> Path:
        """Worktrees and transcripts, outside the repository. A copy of the clone gets its own."""
        common = self.repository.common_dir
        name = slug((common.parent if common.name == ".git" else common).name)
        return self.store.state_folder / "repos" / f"{name}-{hashlib.sha256(bytes(common)).hexdigest()[:8]}"

    @property
    def default_target(self) -> str:
        """For a task that nobody has claimed."""
        return self.settings.target or self.repository.default_branch

    def target_of(self, task: Task) -> str:
        return task.target or self.default_target

    def settings_for(self, task: Task) -> Settings:
        """Its gates come from its target, never from the branch that the work is on."""
        target = self.target_of(task)
        return self.settings if target == self.target else Settings(self.repository, {}, lambda: target)

    def branch_tip(self, task: Task) -> str:
        """Of its branch. In another clone, one of that name counts only if it has the task's commit."""
        tip = self.repository.tip(task.branch) if task.branch else ""
        if not tip or task.clone in ("", self.store.writer):
            return tip
        commit = task.change and task.change.commit
        is_copy = commit and task.branch != task.target and self.repository.is_ancestor(commit, tip)
        return tip if is_copy else ""

    def has_work(self, task: Task) -> bool:
        """Whether what was done on it so far is in this clone."""
        if self.branch_tip(task):
            return True
        if task.change and task.change.commit:
            return bool(self.repository.resolve(task.change.commit))
        listed = self.store.refs
        return bool(
            refs.PRIVATE_WORK + task.key in listed or refs.fetched_copies(listed, refs.WORK + task.key)
        )

    def places_of(self, branch: str) -> list[str]:
        """The refs on which a change counts as having reached the branch."""
        remote = self.settings.remote or self.repository.remote_of(branch)
        return [f"refs/heads/{branch}", *([f"refs/remotes/{remote}/{branch}"] if remote else [])]

    @cached_property
    def leases(self) -> "Leases":
        from gitstate.store.leases import Leases

        return Leases(self.store, self.settings.heartbeat)

    @cached_property
    def screen(self) -> "Screen":
        from gitstate.screen.screen import Screen

        with self.store.locked():  # Slots ask at once, and a second one would never be closed.
            checkout = self.queue.checkout or self.repository.checkout
            screen: Screen = self.__dict__.get("screen") or Screen(self.store, checkout)
            self.__dict__["screen"] = screen
        return screen

    def lease_on(self, key: str) -> "Lease | None":
        ref = refs.TASK_LOCKS + key
        return (
            self.leases.holder(ref)
            if ref in self.store.refs or refs.fetched_copies(self.store.refs, ref)
            else None
        )

    def open_remote(self, name: str = "", *, prefix: str = "", attended: bool = False) -> "Remote":
        from gitstate.store.remote import Remote

        settings = self.settings
        if not (name or settings.remote):
            raise GrindError("this queue is not shared; share it with: git grind init --remote origin")
        prefix = prefix or settings.remote_prefix
        return Remote(
            self.store, name or settings.remote, prefix, settings.git_sync_timeout, attended=attended
        )

    def _remote_copy(self) -> RemoteCopy | None:
        starts_there = self.settings.lookup(Settings.land)[0] in ("push", "pull-request")
        places = self.places_of(self.target) if starts_there or self.settings.remote else []
        return RemoteCopy(places[1], starts_there) if places[1:] else None
