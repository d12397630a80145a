"""Conflicts that git leaves without usable markers.

In a binary or encrypted file it keeps one side and hides the other. With Git LFS it marks the pointer.
A file that one side deleted and the other changed looks as if nobody had deleted it.
A symbolic link or a submodule has no text to mark.
"""

import os
import re
import shlex
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from gitstate.files import read_if_present, read_plain_file, write_atomically
from gitstate.git.process import Git, GitError, split_paths
from gitstate.git.worktree import Worktree

_UNMERGED = "Git cannot merge this file. Replace all of it with a version that has both changes."
_BESIDE = "Git cannot merge a link or submodule. Put it right, and then delete this note."
_NOTE_SUFFIX = ".grind-conflict"
_LINK, _SUBMODULE = "120000", "160000"
_MARKER = re.compile(rb"(?m)^(?:<{7}|>{7}) ")
_POINTER = b"version https://git-lfs.github.com/spec/"
_BASE, _OURS, _THEIRS = "123"
_NAMES = "the target", "this task"
"""What a note calls the side that is checked out, and the side that is applied to it."""


def is_marked(file: Path) -> bool:
    return has_directions(file) or bool(_MARKER.search(read_if_present(file) or b""))


def has_directions(file: Path) -> bool:
    """Whether it is still a note that `mark_conflicts` or `note_links` wrote."""
    start = read_plain_file(file, max(len(_UNMERGED), len(_BESIDE))) or b""
    return start.startswith((_UNMERGED.encode(), _BESIDE.encode()))


def note_links(worktree: Worktree, paths: Collection[str], names: tuple[str, str] = _NAMES) -> list[str]:
    """Writes a note beside each of these that is a link or a submodule. Returns the notes' paths.

    A submodule that could not be moved gets one too, as when `.gitmodules` is in conflict.
    """
    sides: dict[str, list[str]] = {}
    for path, mode, id, stage in _unmerged(worktree, paths):
        if stage != _BASE and mode in (_LINK, _SUBMODULE):
            goal = f"the commit {id}" if mode == _SUBMODULE else worktree.git.text("cat-file", "blob", id)
            side = (names[0] if stage == _OURS else names[1]).capitalize()
            sides.setdefault(path, []).append(f"{side} points {path} at {goal}")
    if paths and worktree.has_submodules():
        fields = split_paths(worktree.git.run("diff-files", "-z", "--ignore-submodules=dirty"))
        for facts, path in zip(fields[::2], fields[1::2], strict=True):
            mode, _, id, _, kind = facts[1:].split()
            if (mode, kind) == (_SUBMODULE, "M") and path not in paths:
                sides[path] = [f"{path} has to be checked out at the commit {id}"]
    for path, lines in sides.items():
        if len(lines) == 1 and path in paths:
            lines.append("The other side deleted it, or has something else there.")
        # With markers, the screen keeps it from landing even where no session was checked for it.
        text = "\n".join((_BESIDE, "<<<<<<< conflict", *lines, ">>>>>>> conflict", ""))
        write_atomically(worktree.path / f"{path}{_NOTE_SUFFIX}", os.fsencode(text), mode=0o644)
    return [f"{path}{_NOTE_SUFFIX}" for path in sides]


def mark_conflicts(worktree: Worktree, paths: Collection[str], names: tuple[str, str] = _NAMES) -> None:
    """Shows both sides in each of these files: merged if they are text, or else by how to get them."""
    stages: dict[str, dict[str, str]] = {}
    for path, mode, blob, stage in _unmerged(worktree, paths):
        if mode.startswith("100"):
            stages.setdefault(path, {})[stage] = blob
    for path, blobs in stages.items():
        file = worktree.path / path
        if _BASE in blobs and len(blobs) == 2 and file.is_file() and not file.is_symlink():
            file.write_bytes(_directions_for_deleted(path, blobs, names))
        if not (_OURS in blobs and _THEIRS in blobs) or blobs[_OURS] == blobs[_THEIRS]:
            continue
        if not is_marked(file) or read_if_present(file, len(_POINTER)) == _POINTER:
            merged = _merged_as_text(worktree.git, path, blobs, names)
            file.write_bytes(_directions(path, blobs, names) if merged is None else merged)


def _unmerged(worktree: Worktree, paths: Collection[str]) -> Iterator[tuple[str, str, str, str]]:
    """The path, mode, object and stage of each side of these conflicts."""
    for entry in split_paths(worktree.git.run("ls-files", "--unmerged", "-z")) if paths else ():
        facts, _, path = entry.partition("\t")
        mode, id, stage = facts.split()
        if path in paths:
            yield path, mode, id, stage


def _merged_as_text(git: Git, path: str, blobs: dict[str, str], names: tuple[str, str]) -> bytes | None:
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
        labels = "-L", names[0], "-L", "before", "-L", names[1]
        is_clean = git.attempt("merge-file", *labels, *map(str, files.values())) is not None
        return files[_OURS].read_bytes() if is_clean or is_marked(files[_OURS]) else None


def _directions(path: str, blobs: dict[str, str], names: tuple[str, str]) -> bytes:
    ours, theirs = (shlex.join(("git", *_showing(path, blobs[stage]))) for stage in (_OURS, _THEIRS))
    return os.fsencode(
        f"{_UNMERGED}\n<<<<<<< {names[0]}'s version is printed by\n{ours}\n=======\n"
        f"{theirs}\n>>>>>>> prints {names[1]}'s version\n"
    )


def _directions_for_deleted(path: str, blobs: dict[str, str], names: tuple[str, str]) -> bytes:
    sides = names[::-1] if _OURS in blobs else names
    before, changed = (shlex.join(("git", *_showing(path, blobs[stage]))) for stage in sorted(blobs))
    return os.fsencode(
        f"{_UNMERGED}\nIt was deleted by {sides[0]}, and changed by {sides[1]}. Delete it, and make that "
        "change where it now belongs. Put the file back only if it is still needed.\n"
        f"<<<<<<< the file as it was is printed by\n{before}\n=======\n"
        f"{changed}\n>>>>>>> prints the changed version\n"
    )


def _showing(path: str, blob: str) -> tuple[str, ...]:
    return "cat-file", "--filters", f"--path={path}", blob
