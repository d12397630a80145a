"""The submodules of a slot's worktree. A session can write their git directories, so git is confined."""

import os
from collections.abc import Iterator
from pathlib import Path

from gitstate.git.process import NO_HOOKS, Git, split_paths
from gitstate.git.repository import parse_config
from gitstate.git.worktree import Worktree


class Submodules:
    """The submodules of one working copy. It gets the ones that `lender`, the user's checkout, has."""

    def __init__(self, git: Git, lender: Path | None) -> None:
        self._git = git
        self._path = git.folder
        self._lender = lender

    def update(self) -> None:
        """Brings them to the commits in the index, and throws away their edits."""
        if not (self._path / ".gitmodules").exists():
            return
        stale = split_paths(self._git.run("diff-files", "-z", "--name-only", "--ignore-submodules=untracked"))
        for section, path, inner in self._each():
            if path in stale or (inner._lender and not inner._is_checked_out()):
                self._update_one(section, path, inner._lender)
            inner.update()

    def touched_files(self) -> Iterator[str]:
        """The files in submodules that are edited, untracked or ignored."""
        for _, path, inner in self._each():
            if inner._is_checked_out():
                status = Worktree(inner._git, is_ours=True).status()
                edited = (name for name in status.changed if not (inner._path / name).is_dir())
                names = (*edited, *status.untracked, *status.ignored, *inner.touched_files())
                yield from (f"{path}/{name}" for name in names)

    def edits(self) -> Iterator[tuple[str, bool]]:
        """The files in submodules that git would call changed, and whether each is tracked."""
        for _, path, inner in self._each():
            if inner._is_checked_out():
                status = Worktree(inner._git, is_ours=True).status()
                yield from ((f"{path}/{x}", True) for x in status.changed if not (inner._path / x).is_dir())
                yield from ((f"{path}/{x}", False) for x in status.untracked)
                yield from ((f"{path}/{x}", is_tracked) for x, is_tracked in inner.edits())

    def uncommit(self, outer: Worktree) -> bool:
        """Turns commits that no other clone of a submodule has back into edits. True if there were any."""
        moved = []
        for _, path, inner in self._each():
            recorded = inner._is_checked_out() and outer.git.attempt("rev-parse", f"HEAD:{path}")
            if recorded and inner._git.attempt(
                "rev-list", "-1", "HEAD", "--not", "--remotes", recorded, "--"
            ):
                Worktree(inner._git).move_head(recorded)
                moved.append(path)
        outer.stage(moved)
        return bool(moved)

    def paths(self) -> list[str]:
        return [path for _, path, _ in self._each()]

    def _is_checked_out(self) -> bool:
        return (self._path / ".git").exists()

    def _each(self) -> Iterator[tuple[str, str, "Submodules"]]:
        """Each one's section of the configuration, its path, and its own submodules."""
        if not (self._path / ".gitmodules").exists():
            return
        listing = self._git.attempt("config", "--file=.gitmodules", "--list", "-z")
        for key, path in parse_config(os.fsencode(listing or "")).items():
            folder = self._path / path
            is_inside = folder.is_dir() and self._path.resolve() in folder.resolve().parents
            if key.startswith("submodule.") and key.endswith(".path") and is_inside:
                is_lent = self._lender and (self._lender / path / ".git").exists()
                lender = self._lender / path if self._lender and is_lent else None
                yield key.removesuffix(".path"), path, Submodules(self._git.at(folder), lender)

    def _update_one(self, section: str, path: str, lender: Path | None) -> None:
        """From the user's copy if it can be, which needs no network and has their unpushed commits."""
        update = [*NO_HOOKS, "submodule", "update", "--checkout", "--force", "--quiet", "--", f"./{path}"]
        if lender:
            url = self._git.at(lender).attempt("config", "remote.origin.url") or lender
            update = ["-c", f"{section}.url={url}", "-c", f"{section}.active=true", *update]
            local = ("-c", "protocol.file.allow=always", "-c", f"url.{lender}.insteadOf={url}")
            if self._git.attempt(*local, *update) is not None:
                return
        self._git.run(*update)
