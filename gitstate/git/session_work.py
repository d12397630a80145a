"""What a session did in a worktree, however it used its private git directory."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gitstate.git import replay
from gitstate.git.private_dir import PrivateGitDir, Shelved, borrowing_from
from gitstate.git.process import GitError, split_paths
from gitstate.git.repository import Repository
from gitstate.git.worktree import Worktree

_MOST_SHELVED = 20


class Staging(NamedTuple):
    """What only the session's index shows: ignored files that it began or ceased to track."""

    forced: list[str]
    untracked: list[str]


class SessionWork:
    """Works out the edits of one session that began on the commit `base`."""

    def __init__(self, repository: Repository, worktree: Worktree, private: PrivateGitDir, base: str) -> None:
        self._repository = repository
        self._git = worktree.git
        self._private = private
        self._base = base
        self._traces = private.traces()
        self._borrowing = worktree.git.with_environ(**borrowing_from(private.path))
        self.put_back = 0
        """How many missing files `tree` has not taken for deletions."""

    @property
    def is_plain(self) -> bool:
        """Whether the files as they lie are the work, with nothing more to be asked."""
        traces = self._traces
        has_more = traces.stash or traces.branches or traces.reset_from or traces.is_sparse
        return traces.head == self._base and not (has_more or any(self.staging))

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

    def excluded(self) -> list[str]:
        """New files that only the session's own `info/exclude` keeps out of git."""
        if not (patterns := self._private.added_exclusions()):
            return []
        with tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_bytes(patterns)
            listing = ("ls-files", "-z", "--others", "--ignored", f"--exclude-from={file.name}")
            return [path for path in split_paths(self._git.run(*listing)) if path not in self.staging.forced]

    def tree(self, files: str, last_saved: Callable[[], str], *, is_cut_short: bool) -> str:
        """The base with the session's edits. `files` is the tree of the worktree as it lies.

        `last_saved` gives the work to fall back on, should the session have wrecked its repository.
        """
        traces, untouched = self._traces, self._repository.resolve(f"{self._base}^{{tree}}")
        if absent := self._not_checked_out():
            files = replay.with_files_of(self._git, self._import(f"{traces.head}^{{tree}}"), absent, files)
        start = self._start_of_files(files)
        if not (start or is_cut_short):
            start = self._base if self._deletions_look_meant(files) else ""
        tree = replay.on_base(self._git, start, files, self._base if start else last_saved())
        # `git stash` leaves new files behind. A session that went on to edit may have given it up.
        if traces.stash and (is_cut_short or not self._has_edited_since(traces.stash, tree)):
            stashed = self._shelved_tree(traces.stash)
            tree = replay.overlay(self._git, self._base, tree, stashed) if stashed else tree
        if tree == untouched:
            on_branches = map(self._shelved_tree, traces.branches)
            tree = next((found for found in on_branches if found not in ("", untouched)), tree)
        return self.with_shelved(tree) if is_cut_short else tree

    def with_shelved(self, tree: str) -> str:
        """The tree with the edits that the session has only in its stashes or on its other branches."""
        traces = self._traces
        stashes = [traces.stash, *traces.older_stashes] if traces.stash else []
        for shelved in (*stashes, *traces.branches)[:_MOST_SHELVED]:
            question = ("merge-base", "--is-ancestor", shelved.commit, traces.head)
            is_history = shelved.commit == traces.head or self._borrowing.attempt(*question) is not None
            if not is_history and (edited := self._shelved_tree(shelved)):
                tree = replay.with_missing_edits(self._git, self._base, edited, tree)
        return tree

    def adopt_commit(self) -> str:
        """Makes our own index what hooks made of the commit at its HEAD. Returns the message."""
        head = self._traces.head
        if self._borrowing.attempt("diff-index", "--cached", "--quiet", head, "--") is None:
            # As a merge, so that the index keeps what it knows of the files that are the same.
            self._git.run("read-tree", "-m", "-i", self._import(f"{head}^{{tree}}"))
        return self._borrowing.run("cat-file", "commit", head).partition(b"\n\n")[2].decode(errors="replace")

    def _not_checked_out(self) -> set[str]:
        """The files that a sparse checkout took from the worktree. The session did not delete them."""
        if self._traces.is_sparse and self._traces.head:
            theirs = self._borrowing.with_environ(GIT_INDEX_FILE=str(self._traces.index_file))
            with suppress(GitError):  # Its index may be damaged.
                return {x[2:] for x in split_paths(theirs.run("ls-files", "-z", "-t")) if x.startswith("S ")}
        return set()

    def _start_of_files(self, files: str) -> str:
        """The commit that the session's edits were made on, if there is one."""
        traces = self._traces
        if traces.committed_on == self._base:
            return self._base
        if traces.reset_from and traces.head:
            # Squashing with a soft reset carries files over, whichever commit they came from.
            trees = (f"{commit}^{{tree}}" for commit in (traces.reset_from, traces.head))
            listed = (self._borrowing.attempt("rev-parse", *trees) or "").split()
            if listed and listed[0] in (files, listed[1]):
                return self._start_of(traces.reset_from)
        return self._start_of(traces.head)

    def _deletions_look_meant(self, files: str) -> bool:
        """For a session that left no history to go by. If half of the files are gone, it wiped them."""
        listing = (
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            "--no-renames",
            "--diff-filter=D",
            self._base,
            files,
        )
        missing = self._git.run(*listing).count(b"\0")
        everything = self._git.run("ls-tree", "-r", "-z", "--name-only", self._base).count(b"\0")
        self.put_back = missing if 2 * missing >= everything else 0
        return not self.put_back

    def _has_edited_since(self, stash: Shelved, tree: str) -> bool:
        paths = (self._git.folder / name for name in self._repository.changed_paths(self._base, tree))
        return any(not os.path.lexists(path) or path.lstat().st_mtime_ns > stash.time for path in paths)

    def _shelved_tree(self, shelved: Shelved) -> str:
        """The base with the edits in one of the session's commits. Empty if that is damaged."""
        with suppress(GitError):
            tree = self._import(f"{shelved.commit}^{{tree}}")
            # A stash keeps untracked files in a third parent.
            if self._borrowing.attempt("rev-parse", "--verify", f"{shelved.commit}^3"):
                tree = replay.without_deletions(self._git, self._import(f"{shelved.commit}^3^{{tree}}"), tree)
            return replay.on_base(self._git, self._start_of(shelved.commit), tree, self._base)
        return ""

    def _start_of(self, head: str) -> str:
        """The newest commit under `head` that the session did not make itself, if there is one."""
        if head in ("", self._base):
            return head
        beyond = self._borrowing.attempt("rev-list", "--topo-order", head, f"^{self._base}", "--") or ""
        borrowed = (
            id for id in beyond.split() if not self._private.holds(id) and self._repository.resolve(id)
        )
        return next(borrowed, "") or self._borrowing.attempt("merge-base", head, self._base) or ""

    def _import(self, name: str) -> str:
        """Copies one of the session's trees to the user's objects, and returns its id."""
        tree = self._borrowing.text("rev-parse", name)
        wanted = f"{tree}\n^{self._base}^{{tree}}\n".encode()
        pack = self._borrowing.run("pack-objects", "--revs", "--stdout", "--quiet", input=wanted)
        self._git.run("unpack-objects", "--strict", "-q", input=pack)
        self._private.hand_over_lfs_objects()
        return tree
