"""What a session did in a worktree, however it used its private git directory."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from gitstate.git import replay
from gitstate.git.private_dir import PrivateGitDir, borrowing_from
from gitstate.git.process import GitError, split_paths
from gitstate.git.repository import Repository
from gitstate.git.worktree import Worktree


class Staging(NamedTuple):
    """What only the session's index shows: ignored files that it began or ceased to track."""

    forced: list[str]
    untracked: list[str]


class SessionWork:
    """One look at a session that began on the commit `base`."""

    def __init__(self, repository: Repository, worktree: Worktree, private: PrivateGitDir, base: str) -> None:
        self._repository = repository
        self._git = worktree.git
        self._private = private
        self._base = base
        self._traces = private.traces()
        self._borrowing = worktree.git.with_environ(**borrowing_from(private.path))

    @property
    def is_plain(self) -> bool:
        """Whether the files as they lie are the work, with nothing more to be asked."""
        return self._traces.head == self._base and not (self._traces.shelved or any(self.staging))

    @cached_property
    def staging(self) -> Staging:
        if self._traces.index_file:
            ignored = ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
            theirs = self._borrowing.with_environ(GIT_INDEX_FILE=str(self._traces.index_file))
            with suppress(GitError):  # Its index may be damaged.
                before, after = (set(split_paths(git.run(*ignored))) for git in (self._git, theirs))
                present = {path for path in before ^ after if os.path.lexists(self._git.folder / path)}
                return Staging(sorted(present & after), sorted(present & before))
        return Staging([], [])

    def tree(self, files: str, last_saved: Callable[[], str]) -> str:
        """The base with the session's edits. `files` is the tree of the worktree as it lies.

        `last_saved` gives the work to fall back on, should the session have wrecked its repository.
        """
        has_only_committed = self._traces.committed_on == self._base
        start = self._base if has_only_committed else self._start_of(self._traces.head)
        tree = self._on_base(start, files, last_saved)
        # It may have stashed its work, or left it on another branch.
        for commit in (
            self._traces.shelved if tree == self._repository.resolve(f"{self._base}^{{tree}}") else ()
        ):
            shelved = self._import(commit)
            if shelved and (found := self._on_base(self._start_of(commit), shelved, last_saved)) != tree:
                return found
        return tree

    def adopt_commit(self, worktree: Worktree) -> str:
        """Stages in our own index what hooks changed in the commit at its HEAD. Returns the message."""
        head = self._traces.head
        listing = self._borrowing.run("diff-index", "--cached", "-z", "--name-status", "--no-renames", head)
        fields = split_paths(listing)
        changes = dict(zip(fields[1::2], fields[::2], strict=True))
        dropped = [path for path, kind in changes.items() if kind == "A"]
        worktree.stage(changes.keys() - dropped, dropped)
        return self._borrowing.run("cat-file", "commit", head).partition(b"\n\n")[2].decode(errors="replace")

    def _on_base(self, start: str, files: str, last_saved: Callable[[], str]) -> str:
        if not start:  # Its history is wrecked or unrelated, so a file that is missing need not be meant.
            return replay.without_deletions(self._git, files, last_saved())
        return files if start == self._base else replay.replay(self._git, start, files, self._base)

    def _start_of(self, head: str) -> str:
        """The newest commit under `head` that the session did not make itself, if there is one."""
        if head in ("", self._base):
            return head
        beyond = self._borrowing.attempt("rev-list", "--topo-order", head, f"^{self._base}", "--") or ""
        borrowed = (
            id for id in beyond.split() if not self._private.holds(id) and self._repository.resolve(id)
        )
        return next(borrowed, "") or self._borrowing.attempt("merge-base", head, self._base) or ""

    def _import(self, commit: str) -> str:
        """Copies the tree of one of the session's commits, and names it. Empty if it is damaged."""
        with suppress(GitError):
            tree = self._borrowing.text("rev-parse", f"{commit}^{{tree}}")
            # A stash keeps untracked files in a third parent.
            extra = self._borrowing.attempt("rev-parse", "--verify", f"{commit}^3^{{tree}}")
            wanted = "".join(f"{name}\n" for name in (tree, extra, f"^{self._base}^{{tree}}") if name)
            pack = self._borrowing.run("pack-objects", "--revs", "--stdout", "--quiet", input=wanted.encode())
            self._git.run("unpack-objects", "--strict", "-q", input=pack)
            self._private.hand_over_lfs_objects()
            return replay.without_deletions(self._git, extra, tree) if extra else tree
        return ""
