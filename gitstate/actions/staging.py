"""Which files belong in a commit or snapshot."""

import os
from collections.abc import Collection, Container, Iterable

from gitstate.files import read_if_present, write_atomically
from gitstate.git.process import split_paths
from gitstate.git.worktree import Status, Worktree
from gitstate.model.caches import is_cache
from gitstate.model.redaction import is_credential_file

_MADE_BY_SETUP = "grind-made-by-setup"


def stageable(
    worktree: Worktree, status: Status, private: Container[str] = ()
) -> tuple[list[str], list[str]]:
    """The paths to stage, and the new ones to leave out.

    Those are credentials, caches, build output, nested repositories and `private`.
    """
    new = {*status.added, *status.untracked}
    left_out = {path for path in new if path in private or path.endswith("/") or is_cache(path)}
    left_out.update(build_output(worktree, new))
    left_out |= {path for path in new - left_out if is_credential_file(path, _start(worktree, path))}
    paths = [path for path in dict.fromkeys((*status.changed, *status.untracked)) if path not in left_out]
    return paths, sorted(left_out)


def build_output(worktree: Worktree, new: Collection[str]) -> dict[str, str]:
    """The new files in a build tool's folder, each with that folder, unless the project commits it."""
    if not any("/" in path or path.startswith(".") for path in new):
        return {}
    from gitstate.toolchains.generated import build_folder
    from gitstate.toolchains.project import CachedProject, Folder

    project = CachedProject(Folder(worktree.path))
    folders = {path: folder for path in new if not is_cache(path) and (folder := build_folder(path, project))}
    committed = [
        folder
        for folder in set(folders.values())
        if set(split_paths(worktree.git.run("--literal-pathspecs", "ls-files", "-z", "--", folder)))
        - set(new)
    ]
    return {path: folder for path, folder in folders.items() if folder not in committed}


def made_by_setup(worktree: Worktree) -> set[str]:
    """In a person's worktree, the files that `open` installed or copied there."""
    return set(split_paths(read_if_present(worktree.git_dir / _MADE_BY_SETUP) or b""))


def note_made_by_setup(worktree: Worktree, names: Iterable[str]) -> None:
    listing = b"".join(os.fsencode(name) + b"\0" for name in sorted({*names, *made_by_setup(worktree)}))
    write_atomically(worktree.git_dir / _MADE_BY_SETUP, listing)


def _start(worktree: Worktree, path: str) -> bytes:
    file = worktree.path / path
    if file.is_symlink() or not file.is_file():
        return b""
    with file.open("rb") as opened:
        return opened.read(16384)
