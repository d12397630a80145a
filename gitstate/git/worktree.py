"""One working copy: what has changed in it, and moving it between commits."""

import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gitstate.files import delete, is_reached_by_link
from gitstate.git import stored_forms
from gitstate.git.process import NO_HOOKS, Git, GitError, Running, split_paths

_STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=all", "--ignored=matching", "--ignore-submodules=dirty"),
)


class Status(NamedTuple):
    """What `git status` says about a working copy."""

    head: str
    branch: str
    """Empty when HEAD is detached."""
    changed: list[str]
    """Tracked paths that differ from HEAD, staged or not."""
    added: list[str]
    """Those of them that HEAD does not have."""
    conflicted: list[str]
    untracked: list[str]
    ignored: list[str]
    """A folder that is ignored whole is listed once, with a final slash."""
    unconverted: list[str]
    """Files that nobody has touched, and that git calls modified only because of today's attributes."""

    def ignoring(self, paths: Iterable[str]) -> "Status":
        """This status, with those of the paths that are untracked counted as ignored."""
        hidden = set(paths).intersection(self.untracked)
        untracked = [path for path in self.untracked if path not in hidden]
        return self._replace(untracked=untracked, ignored=[*self.ignored, *sorted(hidden)])


class Worktree:
    """One working copy, through one git directory."""

    def __init__(
        self, git: Git, *, is_ours: bool = False, submodule_updater: Callable[[], None] | None = None
    ) -> None:
        """The index of one that is ours holds nothing of a person's, so it can be made again."""
        self.git = git
        self.path = git.folder
        self._is_ours = is_ours
        self._submodule_updater = submodule_updater

    @cached_property
    def git_dir(self) -> Path:
        return Path(self.git.text("rev-parse", "--absolute-git-dir"))

    def start_status(self) -> Running:
        return self.git.start(*_STATUS)

    def status(self, started: Running | None = None) -> Status:
        """What has changed in the working copy.

        `started` is from `start_status`, if nothing has touched the worktree since.
        """
        records = b""
        with suppress(GitError):
            records = started.output() if started else b""
        records = records or self._from_index(*_STATUS)
        status, headers = Status("", "", [], [], [], [], [], []), {}
        modified: dict[str, str] = {}
        for record in split_paths(records):
            kind, rest = record[0], record[2:]
            if kind == "#":
                name, _, headers[name] = rest.partition(" ")
            elif kind in "?!":
                (status.untracked if kind == "?" else status.ignored).append(rest)
            else:
                *facts, path = rest.split(" ", 7 if kind == "1" else 9)
                if facts[0] == ".M" and facts[3] == facts[4]:
                    modified[path] = facts[6]
                status.changed.append(path)
                if kind == "u":
                    status.conflicted.append(path)
                elif "A" in rest[:2]:
                    status.added.append(path)
        same = set(stored_forms.unconverted(self.git, modified))
        edited = [path for path in status.changed if path not in same]
        # Converting them belongs to a change of the attributes.
        if not any(os.path.basename(path) == ".gitattributes" for path in (*edited, *status.untracked)):
            status = status._replace(changed=edited)
        status.unconverted.extend(sorted(same))
        branch = headers["branch.head"]
        return status._replace(head=headers["branch.oid"], branch="" if branch == "(detached)" else branch)

    def stage(self, paths: Iterable[str], left_out: Iterable[str] = ()) -> None:
        _stage(self.git, paths, left_out)

    def tree_with(self, paths: Iterable[str], left_out: Iterable[str] = ()) -> str:
        """The tree that staging would give, leaving the real index alone."""
        with tempfile.TemporaryDirectory() as folder:
            index = shutil.copy2(self.git_dir / "index", folder)
            git = self.git.with_environ(GIT_INDEX_FILE=str(index))
            _stage(git, paths, left_out)
            return git.text("write-tree")

    def check_out(self, commit: str) -> None:
        """Throws away every change to tracked files."""
        self.git.run(
            *NO_HOOKS, "checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit
        )
        self.update_submodules()

    def move_head(self, commit: str) -> None:
        """Detaches HEAD at a commit, keeping the index and the files."""
        self.git.run(*NO_HOOKS, "update-ref", "--no-deref", "HEAD", commit)

    def move_files(self, now: str, tree: str) -> None:
        """Makes the index and the files that tree, given the tree that the files have now."""
        self.git.run("read-tree", "--reset", "-i", now)
        if tree != now:
            self.git.run("read-tree", "--reset", "-u", tree)

    def apply(self, commit: str) -> list[str]:
        """Merges in a commit's change from its first parent, uncommitted. Returns the paths in conflict."""
        pick = ("-c", "rerere.enabled=false", "cherry-pick", "--no-commit", "--mainline=1", commit)
        try:
            self.merge(*NO_HOOKS, *pick)
        except GitError:
            if conflicted := self.status().conflicted:
                # Left behind, a submodule would be staged as it lies, which undoes the commit's move of it.
                with suppress(GitError):
                    self.update_submodules()
                return conflicted
            raise
        self.update_submodules()
        return []

    def merge(self, *arguments: str) -> None:
        """Runs a git command that refuses to overwrite edits. Files that are only unconverted are none."""
        try:
            self.git.run(*arguments)
            return
        except GitError as error:
            named = {line[1:] for line in error.output.split("\n") if line.startswith("\t")}
            is_edited = "Your local changes" in error.output
            unconverted = self.status().unconverted if is_edited else []
            if not (in_the_way := named.intersection(unconverted)):
                raise
        for name in in_the_way:  # Git overwrites a missing file without asking.
            (self.path / name).unlink()
        try:
            self.merge(*arguments)  # Git cuts a long list short, so there may be more.
        except GitError:
            if missing := [name for name in in_the_way if not os.path.lexists(self.path / name)]:
                self.git.attempt("checkout-index", "--quiet", "--", *missing)
            raise

    def clear_index_flags(self) -> None:
        """Clears the marks that hide an edited file from git. A sparse checkout's are on absent files."""
        entries = split_paths(self._from_index("ls-files", "-v", "-z"))
        for flag, marks in (("--no-assume-unchanged", "hs"), ("--no-skip-worktree", "Ss")):
            names = (entry[2:] for entry in entries if entry[0] in marks)
            is_sparse = self._is_sparse()
            hidden = [name for name in names if not is_sparse or os.path.lexists(self.path / name)]
            if hidden:
                self.git.run(
                    "update-index", flag, "-z", "--stdin", input=os.fsencode("\0".join((*hidden, "")))
                )

    def quit_operations(self) -> None:
        """Forgets a merge, rebase or cherry-pick that was left halfway, and the locks of dead commands."""
        present = set(os.listdir(self.git_dir))
        for name in present & {"index.lock", "HEAD.lock"}:
            (self.git_dir / name).unlink()
        for name in present & {"rebase-merge", "rebase-apply", "sequencer"}:
            shutil.rmtree(self.git_dir / name)
        if "MERGE_HEAD" in present:
            self.git.run("merge", "--quit")
        if present & {"CHERRY_PICK_HEAD", "REVERT_HEAD", "reftable"}:
            self.git.run(*NO_HOOKS, "cherry-pick", "--quit")

    def remove(self, paths: Iterable[str]) -> None:
        for name in paths:
            if is_reached_by_link(self.path, name):
                continue
            delete(self.path / name)
            for folder in Path(name).parents[:-1]:
                try:
                    (self.path / folder).rmdir()
                except OSError:
                    break

    def has_submodules(self) -> bool:
        return (self.path / ".gitmodules").exists()

    def update_submodules(self) -> None:
        """Brings them to the commits in the index."""
        if not self.has_submodules():
            return
        if self._submodule_updater:
            self._submodule_updater()
        else:
            self.git.run(*NO_HOOKS, "submodule", "update", "--recursive", "--quiet")

    def _is_sparse(self) -> bool:
        return (self.git_dir / "info/sparse-checkout").exists()

    def _from_index(self, *arguments: str) -> bytes:
        """A crash can leave the index damaged. Ours holds nothing that HEAD and the files do not."""
        try:
            return self.git.run(*arguments)
        except GitError as error:
            if not (self._is_ours and "index file" in error.output):
                raise
        (self.git_dir / "index").unlink(missing_ok=True)
        self.git.run("read-tree", "HEAD")
        if self._is_sparse():
            self.git.attempt("sparse-checkout", "reapply")
        return self.git.run(*arguments)


def _stage(git: Git, paths: Iterable[str], left_out: Iterable[str]) -> None:
    paths = list(paths)
    # Git cannot store a pipe or a socket, so a file that one has replaced is gone.
    gone = {name for name in paths if _is_special(git.folder / name)}
    kept = (name for name in paths if name not in gone)
    for flags, names in (
        (("--add", "--remove", "--replace"), kept),
        (("--force-remove",), (*left_out, *gone)),
    ):
        if listed := b"".join(os.fsencode(name.removesuffix("/")) + b"\0" for name in names):
            git.run("update-index", *flags, "-z", "--stdin", input=listed)


def _is_special(path: Path) -> bool:
    try:
        return stat.S_IFMT(path.lstat().st_mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)
    except OSError:
        return False
