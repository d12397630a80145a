"""One working copy: what has changed in it, and moving it between commits."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gitstate.git.process import NO_HOOKS, Git, GitError, Running, split_paths, unlocated
from gitstate.git.repository import parse_config

_STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=all", "--ignored=matching", "--ignore-submodules=dirty"),
)


class Status(NamedTuple):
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


class Worktree:
    def __init__(self, git: Git, *, is_ours: bool = False, lender: Path | None = None) -> None:
        """One that is ours has the submodules that `lender`, the user's checkout, has."""
        self.git = git
        self.path = git.folder
        self._is_ours = is_ours
        self._lender = lender

    @cached_property
    def git_dir(self) -> Path:
        return Path(self.git.text("rev-parse", "--absolute-git-dir"))

    def has_hooks(self) -> bool:
        """Whether a commit here may run code that changes files."""
        folder = self.git.text("rev-parse", "--path-format=absolute", "--git-path", "hooks")
        names = os.listdir(folder) if os.path.isdir(folder) else []
        return any(not name.endswith(".sample") for name in names) or bool(
            self.git.attempt("config", "--get-regexp", r"^hook\.")
        )

    def start_status(self) -> Running:
        return self.git.start(*_STATUS)

    def status(self, started: Running | None = None) -> Status:
        """`started` is from `start_status`, if nothing has touched the worktree since."""
        records = b""
        with suppress(GitError):
            records = started.output() if started else b""
        records = records or self._from_index(*_STATUS)
        status, headers = Status("", "", [], [], [], [], []), {}
        for record in split_paths(records):
            kind, rest = record[0], record[2:]
            if kind == "#":
                name, _, headers[name] = rest.partition(" ")
            elif kind in "?!":
                (status.untracked if kind == "?" else status.ignored).append(rest)
            else:
                path = rest.split(" ", 7 if kind == "1" else 9)[-1]
                status.changed.append(path)
                if kind == "u":
                    status.conflicted.append(path)
                elif "A" in rest[:2]:
                    status.added.append(path)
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

    def apply(self, commit: str) -> list[str]:
        """Merges in a commit's change from its first parent, uncommitted. Returns the paths in conflict."""
        try:
            self.git.run(
                *NO_HOOKS, "-c", "rerere.enabled=false", "cherry-pick", "--no-commit", "--mainline=1", commit
            )
        except GitError:
            if conflicted := self.status().conflicted:
                return conflicted
            raise
        self.update_submodules()
        return []

    def overlook_nothing(self) -> None:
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
            path = self.path / name
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
            for folder in Path(name).parents[:-1]:
                try:
                    (self.path / folder).rmdir()
                except OSError:
                    break

    def has_submodules(self) -> bool:
        return (self.path / ".gitmodules").exists()

    def update_submodules(self) -> None:
        """Brings them to the commits in the index. Only in a worktree of ours are edits thrown away."""
        if not self.has_submodules():
            return
        if not self._is_ours:
            self.git.run(*NO_HOOKS, "submodule", "update", "--recursive", "--quiet")
            return
        stale = split_paths(self.git.run("diff-files", "-z", "--name-only", "--ignore-submodules=untracked"))
        for name, path, inner in self._submodules():
            if path in stale or (inner._lender and not (inner.path / ".git").exists()):
                self._update_submodule(name, path, inner._lender)
            inner.update_submodules()

    def files_in_submodules(self) -> Iterator[str]:
        """Those that are edited, untracked or ignored there."""
        for _, path, inner in self._submodules():
            if (inner.path / ".git").exists():
                status = inner.status()
                edited = (name for name in status.changed if not (inner.path / name).is_dir())
                names = (*edited, *status.untracked, *status.ignored, *inner.files_in_submodules())
                yield from (f"{path}/{name}" for name in names)

    def uncommit_in_submodules(self) -> bool:
        """Turns commits that no other clone of a submodule has back into edits. True if there were any."""
        moved = []
        for _, path, inner in self._submodules():
            recorded = (inner.path / ".git").exists() and self.git.attempt("rev-parse", f"HEAD:{path}")
            if recorded and inner.git.attempt("rev-list", "-1", "HEAD", "--not", "--remotes", recorded, "--"):
                inner.move_head(recorded)
                moved.append(path)
        self.stage(moved)
        return bool(moved)

    def _submodules(self) -> Iterator[tuple[str, str, "Worktree"]]:
        listing = self.has_submodules() and self.git.attempt("config", "--file=.gitmodules", "--list", "-z")
        for key, path in parse_config(os.fsencode(listing or "")).items():
            folder = self.path / path
            is_inside = folder.is_dir() and self.path.resolve() in folder.resolve().parents
            if key.startswith("submodule.") and key.endswith(".path") and is_inside:
                lender = (
                    self._lender / path if self._lender and (self._lender / path / ".git").exists() else None
                )
                inner = Worktree(
                    Git(folder, unlocated(self.git.environ)), is_ours=self._is_ours, lender=lender
                )
                yield key.removesuffix(".path"), path, inner

    def _update_submodule(self, section: str, path: str, lender: Path | None) -> None:
        """From the user's copy if it can be, which needs no network and has their unpushed commits."""
        update = [*NO_HOOKS, "submodule", "update", "--checkout", "--force", "--quiet", "--", f"./{path}"]
        if lender:
            url = Git(lender, self.git.environ).attempt("config", "remote.origin.url") or lender
            # `--init` would write these into the configuration that the user's checkout shares.
            update = ["-c", f"{section}.url={url}", "-c", f"{section}.active=true", *update]
            local = ("-c", "protocol.file.allow=always", "-c", f"url.{lender}.insteadOf={url}")
            if self.git.attempt(*local, *update) is not None:
                return
        self.git.run(*update)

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
    for flags, names in ((("--add", "--remove", "--replace"), paths), (("--force-remove",), left_out)):
        if listed := b"".join(os.fsencode(name.removesuffix("/")) + b"\0" for name in names):
            git.run("update-index", *flags, "-z", "--stdin", input=listed)
