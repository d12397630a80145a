"""Conflicts that git leaves without usable markers.

In a binary or encrypted file it keeps one side and hides the other. With Git LFS it marks the pointer.
A file that one side deleted and the other changed looks as if nobody had deleted it.
"""

import os
import re
import shlex
import tempfile
from collections.abc import Collection
from pathlib import Path

from gitstate.files import read_if_present, read_plain_file
from gitstate.git.process import Git, GitError, split_paths
from gitstate.git.worktree import Worktree

_UNMERGED = "Git cannot merge this file. Replace all of it with a version that has both changes."
_MARKER = re.compile(rb"(?m)^(?:<{7}|>{7}) ")
_POINTER = b"version https://git-lfs.github.com/spec/"
_BASE, _OURS, _THEIRS = "123"


def is_marked(file: Path) -> bool:
    return has_directions(file) or bool(_MARKER.search(read_if_present(file) or b""))


def has_directions(file: Path) -> bool:
    """Whether it is still the note that `mark_conflicts` put in the place of a binary file."""
    return read_plain_file(file, len(_UNMERGED)) == _UNMERGED.encode()


def mark_conflicts(worktree: Worktree, paths: Collection[str]) -> None:
    """Shows both sides in each of these files: merged if they are text, or else by how to get them."""
    stages: dict[str, dict[str, str]] = {}
    for entry in split_paths(worktree.git.run("ls-files", "--unmerged", "-z")) if paths else ():
        facts, _, path = entry.partition("\t")
        mode, blob, stage = facts.split()
        if mode.startswith("100") and path in paths:
            stages.setdefault(path, {})[stage] = blob
    for path, blobs in stages.items():
        file = worktree.path / path
        if _BASE in blobs and len(blobs) == 2 and file.is_file() and not file.is_symlink():
            file.write_bytes(_directions_for_deleted(path, blobs))
        if not (_OURS in blobs and _THEIRS in blobs) or blobs[_OURS] == blobs[_THEIRS]:
            continue
        if not is_marked(file) or read_if_present(file, len(_POINTER)) == _POINTER:
            merged = _merged_as_text(worktree.git, path, blobs)
            file.write_bytes(_directions(path, blobs) if merged is None else merged)


def _merged_as_text(git: Git, path: str, blobs: dict[str, str]) -> bytes | None:
    with tempfile.TemporaryDirectory() as folder:
        files = {stage: Path(folder, stage) for stage in (_OURS, _BASE, _THEIRS)}
        for stage, file in files.items():
            try:
                data = git.run(*_showing(path, blobs[stage])) if stage in blobs else b""
            except GitError:  # Such as a large file that was never downloaded.
                return None
            if b"\0" in data or data.startswith(_POINTER):
                return None
            file.write_bytes(data)
        labels = "-L", "the target", "-L", "before", "-L", "this task"
        is_clean = git.attempt("merge-file", *labels, *map(str, files.values())) is not None
        return files[_OURS].read_bytes() if is_clean or is_marked(files[_OURS]) else None


def _directions(path: str, blobs: dict[str, str]) -> bytes:
    ours, theirs = (shlex.join(("git", *_showing(path, blobs[stage]))) for stage in (_OURS, _THEIRS))
    return os.fsencode(
        f"{_UNMERGED}\n<<<<<<< the target's version is printed by\n{ours}\n=======\n"
        f"{theirs}\n>>>>>>> prints this task's version\n"
    )


def _directions_for_deleted(path: str, blobs: dict[str, str]) -> bytes:
    sides = ("this task", "the target") if _OURS in blobs else ("the target", "this task")
    before, changed = (shlex.join(("git", *_showing(path, blobs[stage]))) for stage in sorted(blobs))
    return os.fsencode(
        f"{_UNMERGED}\nIt was deleted by {sides[0]}, and changed by {sides[1]}. Delete it, and make that "
        "change where it now belongs. Put the file back only if it is still needed.\n"
        f"<<<<<<< the file as it was is printed by\n{before}\n=======\n"
        f"{changed}\n>>>>>>> prints the changed version\n"
    )


def _showing(path: str, blob: str) -> tuple[str, ...]:
    return "cat-file", "--filters", f"--path={path}", blob
