"""What could help a check and would not land: a session's builds, installs and empty folders.

Only that is taken away. What setup and earlier checks built stays, so the next build is not a clean one.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from gitstate.git.process import split_paths
from gitstate.git.worktree import Status
from gitstate.model.caches import TOOLS, is_cache
from gitstate.runner.worktrees.slot import Slot
from gitstate.toolchains.generated import is_generated, looks_like_source

_INSTALLED = re.compile(
    rf"(^|/)(node_modules|\.?venv|__pypackages__|\.[tn]ox|{re.escape(TOOLS)}|\.yarn/unplugged|vendor|deps)/"
)
# Merely running an installed tool writes these.
_OF_RUNNING = re.compile(
    r"(^|/)(__pycache__/|node_modules/\.(cache/|vite[\w-]*/|tmp/|[^/]+$)|\.?venv/\.lock$"
    r"|\.[tn]ox/([^/]+/)?(log/|\.?tmp/|\.pkg/|[^/]*\.lock$))"
)
_CARGO = re.compile(r"(^|/)target/([^/]+/)?(debug|release)/(deps|build|incremental|\.fingerprint)/")
"""Cargo names these files by a hash, and judges for itself whether they are up to date."""
_BUILD_RECORD = ".tsbuildinfo"
"""While it is there, TypeScript does not make a missing file again."""
_MOST_KEPT = 200
_LARGEST_KEPT = 2**20
"""Or each task would leave its programs and bundles on the disk for good."""


def drop_session_output(slot: Slot, status: Status) -> list[str]:
    """Takes it out of the worktree. Returns the files that were set aside, with source files first."""
    try:
        began = slot.session_mark.stat().st_ctime_ns
    except FileNotFoundError:
        return []
    private = slot.private
    unlanded = (name for name in status.untracked if name in private or is_cache(name))
    roots = {*status.ignored, *unlanded} - set(slot.memory.included)
    written, small, records = [], [], []
    for name, facts in _files(slot.path, roots):
        if name.endswith(_BUILD_RECORD):
            records.append(name)
        # A new hard link, as from a store of packages to another slot, moves the first of these times.
        elif facts.st_ctime_ns > began and (facts.st_nlink == 1 or facts.st_mtime_ns > began):
            written.append(name)
            if facts.st_size <= _LARGEST_KEPT:
                small.append(name)
    kept = sorted(small, key=lambda name: (not looks_like_source(name), name))[:_MOST_KEPT]
    if written:
        # An installer does not notice that a file is missing from a package.
        installed = tuple({name[: found.end()] for name in written if (found := _INSTALLED.search(name))})
        whole = [name for name in roots if name.startswith(installed)]
        whole += (name for name in installed if name.startswith(_folders(roots)))
        made_by_setup = tuple(slot.memory.made_by_setup)
        if installed or any(name.startswith(made_by_setup) for name in written):
            slot.remember(set_up_for="")
        slot.move_aside(kept)
        slot.worktree.remove((*whole, *records, *written))
    _drop_empty_folders(slot, status, began)
    slot.session_mark.unlink()
    return kept


def _drop_empty_folders(slot: Slot, status: Status, began: int) -> None:
    """Git stores none, so a check that needs one would fail in any other checkout."""
    slot.worktree.remove(name for name in status.changed if not os.path.lexists(slot.path / name))
    waiting = list(_folders(split_paths(slot.worktree.git.run("ls-files", "-z", "--others", "--directory"))))
    empty = []
    while waiting:
        name = waiting.pop()
        if is_cache(name) or _INSTALLED.search(name) or _CARGO.search(name) or name.endswith("/.git/"):
            continue
        with suppress(OSError):
            if inside := _entries(slot.path, name):
                waiting += _folders(inside)
            elif os.lstat(slot.path / name).st_ctime_ns > began:
                empty.append(name)
    if not all(is_generated(name, slot.project) for name in empty):  # Setup may have made it.
        slot.remember(set_up_for="")
    slot.worktree.remove(empty)


def _entries(top: Path, folder: str) -> list[str]:
    with os.scandir(f"{top}/{folder}") as items:
        return [folder + item.name + ("/" if item.is_dir(follow_symlinks=False) else "") for item in items]


def _folders(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(name for name in names if name.endswith("/"))


def _files(top: Path, roots: Iterable[str]) -> Iterator[tuple[str, os.stat_result]]:
    waiting = list(roots)
    while waiting:
        name = waiting.pop()
        is_own_cache = is_cache(name) and not (_INSTALLED.search(name) or name.endswith(_BUILD_RECORD))
        if is_own_cache or _OF_RUNNING.search(name) or _CARGO.search(name):
            continue
        with suppress(OSError):
            if name.endswith("/"):
                waiting += _entries(top, name)
            else:
                yield name, os.lstat(f"{top}/{name}")
