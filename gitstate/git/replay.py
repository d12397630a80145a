"""Putting a session's edits on its base, when it made them on top of some other commit."""

import os
import tempfile
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

from gitstate.git.process import Git, split_paths

_Entry = tuple[str, str]
"""A file's mode and id. Both are zeros where it is absent."""

_SUBMODULE = "160000"


def on_base(git: Git, start: str, edited: str, base: str) -> str:
    """The tree of `base` with the edits. With no `start` to compare, a missing file need not be meant."""
    if not start:
        return without_deletions(git, edited, base)
    return edited if start == base else replay(git, start, edited, base)


def replay(git: Git, start: str, edited: str, base: str) -> str:
    """The tree of `base` with the edits that lead from `start` to `edited`.

    Where an edit conflicts with what `base` has since `start`, the file gets conflict markers.
    """
    lost, changes = _differences(git, start, base), _differences(git, base, edited)
    is_any_undone = any(changes[path][1] == lost[path][0] for path in lost.keys() & changes.keys())
    if lost.keys() - changes.keys() and not is_any_undone:  # HEAD moved, as in a soft reset, and no file did.
        return edited
    entries = {
        path: _merged(git, lost[path][0], ours, theirs) if path in lost else theirs
        for path, (ours, theirs) in changes.items()
    }
    return _tree_with(git, base, entries)


def overlay(git: Git, start: str, edited: str, base: str) -> str:
    """The tree of `base` with each file that differs between `start` and `edited` as `edited` has it."""
    return _tree_with(git, base, {path: new for path, (_, new) in _differences(git, start, edited).items()})


def without_deletions(git: Git, edited: str, base: str) -> str:
    """The tree of `base` with the files that `edited` adds or changes."""
    changes = _differences(git, base, edited).items()
    return _tree_with(git, base, {path: new for path, (_, new) in changes if _is_there(new)})


def with_files_of(git: Git, source: str, paths: Container[str], base: str) -> str:
    """The tree of `base`, with those of these files that it lacks as `source` has them."""
    changes = _differences(git, base, source).items()
    return _tree_with(git, base, {x: new for x, (old, new) in changes if x in paths and not _is_there(old)})


def with_missing_edits(git: Git, start: str, edited: str, tree: str) -> str:
    """`tree` with those edits from `start` to `edited` that it neither has nor has replaced by its own."""
    own, entries = _differences(git, start, tree), {}
    for path, (old, new) in _differences(git, start, edited).items():
        if path not in own:
            entries[path] = new
        elif (now := own[path][1]) != new and all(x[0].startswith("100") for x in (old, now, new)):
            with _versions(git, now, old, new) as files:
                if git.attempt("merge-file", *map(str, files)) is not None:
                    entries[path] = now[0], git.text("hash-object", "-w", "--no-filters", str(files[0]))
    return _tree_with(git, tree, entries) if entries else tree


@contextmanager
def _versions(git: Git, *entries: _Entry) -> Iterator[list[Path]]:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, str(number)) for number in range(len(entries))]
        for file, entry in zip(files, entries, strict=True):
            file.write_bytes(git.run("cat-file", "blob", entry[1]) if _is_there(entry) else b"")
        yield files


def _merged(git: Git, start: _Entry, base: _Entry, edited: _Entry) -> _Entry:
    if edited == start or not _is_there(edited):
        return base
    if not _is_there(base) or _SUBMODULE in (start[0], base[0], edited[0]):
        return edited
    with _versions(git, edited, start, base) as files:
        session, old, new = (set(file.read_bytes().splitlines()) for file in files)
        labels = ("-L", "session", "-L", "start", "-L", "target")
        is_clean = git.attempt("merge-file", *labels, *map(str, files)) is not None
        # After a soft reset the files are still the base's, and then there is nothing to merge.
        if not is_clean and len(session ^ new) < len(session ^ old):
            return edited
        return edited[0], git.text("hash-object", "-w", "--no-filters", str(files[0]))


def _is_there(entry: _Entry) -> bool:
    return entry[0] != "000000"


def _differences(git: Git, old: str, new: str) -> dict[str, tuple[_Entry, _Entry]]:
    fields = split_paths(git.run("diff-tree", "-r", "-z", "--no-renames", "--no-abbrev", old, new))

    def entries() -> Iterator[tuple[_Entry, _Entry]]:
        for facts in fields[::2]:
            old_mode, new_mode, old_id, new_id, _ = facts.removeprefix(":").split()
            yield (old_mode, old_id), (new_mode, new_id)

    return dict(zip(fields[1::2], entries(), strict=True))


def _tree_with(git: Git, base: str, entries: dict[str, _Entry]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        git = git.with_environ(GIT_INDEX_FILE=f"{folder}/index")
        git.run("read-tree", base)
        lines = "".join(f"{mode} {id}\t{path}\0" for path, (mode, id) in entries.items())
        git.run("update-index", "--replace", "-z", "--index-info", input=os.fsencode(lines))
        return git.text("write-tree")
