"""`--execution-mode current`: the user lends their checkout, and their environment, as the one slot."""

import os
import shutil
import time
from functools import cached_property
from pathlib import Path

from gitstate.actions.checkout import tick_off
from gitstate.files import read_plain_file, stamp, write_atomically
from gitstate.git import replay
from gitstate.git.config_files import ConfigFiles
from gitstate.git.history import commits_made_on
from gitstate.git.process import NO_HOOKS, split_paths
from gitstate.git.worktree import Status, Worktree
from gitstate.model.caches import is_cache
from gitstate.runner.config import LOAN
from gitstate.runner.context import Run
from gitstate.runner.worktrees.memory import Memory
from gitstate.runner.worktrees.slot import Slot
from gitstate.sandbox.policy import Access
from gitstate.toolchains.generated import is_generated, looks_like_source

_SHELVES = "refs/stash", "refs/heads"
_LONGEST_COMPARED = 2**20


class _Paths(set[str]):
    """Paths, of which those with a final slash stand for a folder and all that is in it."""

    def __contains__(self, name: object) -> bool:
        parts, has = str(name).split("/"), super().__contains__
        return has(name) or any(has("/".join(parts[: end + 1]) + "/") for end in range(len(parts)))


class InPlaceSlot(Slot):
    """A slot that works in the user's own checkout.

    HEAD is detached while it works, so that the branch still gets only what is verified.
    """

    is_disposable = False
    needs_setup = False

    def __init__(self, run: Run, number: int, *, is_left_over: bool = False) -> None:
        repository = run.repository
        assert repository.checkout
        super().__init__(run, number, run.workspace.folder / "in-place", repository.checkout)
        self.config_files = ConfigFiles(repository)
        self._index_stamp: tuple[int, ...] = ()
        self._tips_before: set[str] = set()
        self._users_source: dict[str, tuple[int, dict[str, int]]] = {}
        """For each task, when its first session began, and a hash of each untracked source file then."""
        self.left_with = ""
        """A tree to leave in the checkout, uncommitted."""
        self._holds_work = is_left_over and bool(self.memory.task)
        if not is_left_over:
            self.memory = Memory()
            status = self.worktree.status()
            self.remember(included=status.untracked, ignored=status.ignored)
            write_atomically(repository.git_dir / LOAN, os.fsencode(run.config.target))
        run.workspace.queue.pin()

    @cached_property
    def worktree(self) -> Worktree:
        repository = self.run.repository
        return Worktree(
            repository.git.with_environ(**self.run.config.slot_config.overrides(repository.environ))
        )

    @property
    def lent_git_dir(self) -> Path:
        return self.run.repository.git_dir

    @property
    def private(self) -> set[str]:
        """The user's ignored files stay theirs, even if a session stops ignoring them."""
        return _Paths((*self.memory.included, *self.memory.ignored))

    def git_access(self, *, is_setup: bool) -> Access:
        """Lets processes write to the user's git directory, apart from our state, its config and hooks.

        A git directory inside a writable checkout cannot be swapped for a private one.
        """
        common = self.run.repository.common_dir
        kept = ("config", "hooks", "grind", "refs/grind", "refs/grind-private", "refs/notes")
        return Access(writable=(common, self.lent_git_dir), read_only=tuple(common / name for name in kept))

    def lend(self, *, is_setup: bool = False) -> None:
        super().lend()
        self._index_stamp = stamp(self.lent_git_dir / "index")

    def lend_to_session(self, *, read_only: bool) -> None:
        super().lend_to_session(read_only=read_only)
        if not read_only:
            self._tips_before = set(self.run.repository.refs(*_SHELVES).values())
            if self.memory.task not in self._users_source:
                source = filter(looks_like_source, self.memory.included)
                hashes = {name: self._hash(name) for name in source}
                (mark := self.folder / "task-began").touch()  # Files' times lag behind the clock.
                self._users_source[self.memory.task] = mark.stat().st_mtime_ns, hashes

    def edits_to_users_files(self, status: Status) -> list[str]:
        began, before = self._users_source.get(self.memory.task, (time.time_ns(), {}))
        private, once_ignored = self.private, _Paths(self.memory.ignored)

        def is_edited(name: str) -> bool:
            file = self.path / name
            if name in before:
                return self._hash(name) != before[name]
            return file.is_file() and file.stat().st_mtime_ns >= began

        def matters(name: str) -> bool:
            if name in once_ignored:
                return not is_cache(name)
            return name in private and looks_like_source(name) and not is_generated(name, self.project)

        return sorted(x for x in (*status.untracked, *status.added) if matters(x) and is_edited(x))

    def take_back(self, *, is_cut_short: bool) -> Status:
        worktree, base = self.worktree, self.memory.base
        worktree.quit_operations()
        if stamp(self.lent_git_dir / "index") != self._index_stamp:
            worktree.clear_index_flags()
        status = self.unnest(worktree.status())
        shelved = self._shelved_commits(status.head)
        if status.head != base or status.branch:
            self.undo_commits()
            status = worktree.status()
        if shelved:
            tree = whole = self.snapshot()
            for commit in shelved:
                whole = replay.with_missing_edits(worktree.git, base, self._tree_of(commit), whole)
            self.shelved = tree, whole
        return status

    def take_commit(self, parent: str) -> str:
        message = self.run.repository.message(self.head())
        self.worktree.move_head(parent)
        return message

    def remember(self, **changes: object) -> None:
        self._holds_work |= bool(changes.get("task"))
        super().remember(**changes)

    def committed(self, commit: str) -> None:
        self._holds_work = False

    def head(self) -> str:
        return self.run.repository.resolve("HEAD")

    def reset(self, commit: str) -> Status:
        """The user may have kept typing. New files stay theirs, and nothing else goes without a copy."""
        status, private = self.worktree.status(), self.private
        if (status.added or status.head != commit) and self._unstage_users_files(commit):
            status = self.worktree.status()
        new = [path for path in status.untracked if path not in private]
        if new and not self._holds_work:
            self.remember(included=[*self.memory.included, *new])
        self._keep_copies([*status.changed, *(new if self._holds_work else ())])
        if status.head != commit and not self._holds_work:
            self._keep_commits(status.head)
        self._holds_work = False
        return super().reset(commit)

    def close(self) -> None:
        run, git = self.run, self.worktree.git
        self.reset(run.target.local_tip())
        git.run(*NO_HOOKS, "checkout", "--quiet", run.config.target, "--")
        (run.repository.git_dir / LOAN).unlink(missing_ok=True)
        if self.left_with:
            git.run("read-tree", "--reset", "-u", self.left_with)
            git.run("reset", "--quiet")
        run.workspace.queue.unpin()
        sources = ((task, task.definition.source) for task in map(run.store.task, run.tally.landed))
        untracked = self.memory.included
        tick_off(run.workspace, [task for task, source in sources if source and source.path in untracked])

    def _hash(self, name: str) -> int:
        return hash(read_plain_file(self.path / name, _LONGEST_COMPARED))

    def _unstage_users_files(self, commit: str) -> bool:
        """After a session's `git add -A`, checking out that commit would delete them."""
        listing = ("diff-index", "--cached", "-z", "--name-only", "--no-renames", "--diff-filter=A")
        private = self.private
        names = [x for x in split_paths(self.worktree.git.run(*listing, commit, "--")) if x in private]
        self.worktree.stage((), names)
        return bool(names)

    def _shelved_commits(self, head: str) -> list[str]:
        """The stash and the branches that were made in this checkout during the session, on its base."""
        repository = self.run.repository
        new = {name: id for name, id in repository.refs(*_SHELVES).items() if id not in self._tips_before}
        made_here = {new.get("refs/stash"), *commits_made_on(self.worktree.git, "HEAD")} if new else set()
        return [
            id
            for id in new.values()
            if id in made_here
            and repository.is_ancestor(self.memory.base, id)
            and not repository.is_ancestor(id, head)
        ]

    def _tree_of(self, commit: str) -> str:
        """A stash keeps untracked files in a third parent."""
        untracked = self.run.repository.resolve(f"{commit}^3")
        return replay.without_deletions(self.worktree.git, untracked, commit) if untracked else commit

    def _keep_commits(self, head: str) -> None:
        """Those that the user made on the detached HEAD, which nothing else would hold."""
        git = self.worktree.git
        is_amended = (
            "(amend)" in git.text("log", "--walk-reflogs", "-1", "--no-show-signature", "--format=%gs")[:16]
        )
        not_ours = () if is_amended else ("--invert-grep", "--grep=^Grind-")
        if git.text("rev-list", "--max-count=1", *not_ours, head, "--not", "--glob=refs/*"):
            branch = f"kept-{head[:12]}"
            git.run(*NO_HOOKS, "branch", "--force", branch, head)
            self.run.tell(
                "needs_you", f"what you committed during the run is on the branch {branch}", self.number
            )

    def _keep_copies(self, paths: list[str]) -> None:
        folder = self.folder / "aside" / f"{time.strftime('%Y%m%dT%H%M%S')}-{os.urandom(2).hex()}"
        files = [path for path in paths if (self.path / path).is_file()]
        for path in files:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.path / path, folder / path, follow_symlinks=False)
        if files:
            self.run.tell("note", f"uncommitted edits in your checkout were copied to {folder}", self.number)
