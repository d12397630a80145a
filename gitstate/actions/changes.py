"""Waiting, at almost no cost, for anything that `Workspace.refresh` would see."""

import os
import time
from pathlib import Path

from gitstate.actions.workspace import Workspace
from gitstate.files import stamp
from gitstate.git.process import split_paths
from gitstate.sources.queue_files import is_queue_file
from gitstate.store import refs

_TICK = 0.2
_LISTING_INTERVAL = 3.0
# Only git can find new queue files, which is slow in a large checkout. It gets at most this share of time.
_LISTING_SHARE = 0.003


class ChangeWatcher:
    """Watches the refs, the queue files and the leases' holders for changes.

    Make it before the first refresh, so that nothing falls between the two.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._stamps = self._stamp(self._files())
        self._dead_locks: set[str] = set()
        self._next_listing = time.monotonic() + _LISTING_INTERVAL

    def wait(self, timeout: float) -> bool:
        """Whether something may have changed since it last said so. Looks at least once."""
        give_up, files = time.monotonic() + timeout, self._files()
        while not (self._files_changed(files) or self._holder_died() or self._queue_file_appeared()):
            left = give_up - time.monotonic()
            if left <= 0:
                return False
            time.sleep(min(_TICK, left))
        return True

    def _files(self) -> list[str]:
        workspace = self._workspace
        store, queue, repository = workspace.store, workspace.queue, workspace.repository
        branches = {workspace.target, queue.branch, repository.default_branch}
        branches.update(store.index.open_targets(), store.index.watched())
        places = (place for branch in branches if branch for place in workspace.places_of(branch))
        names = ("packed-refs", "reftable/tables.list", *places)
        files = [store.keyring.allowed_signers, *(repository.common_dir / name for name in names)]
        files.append(workspace.issues.path)
        if queue.checkout:
            files += [queue.checkout / path for path in queue.paths]
        return [str(file) for file in files]

    def _stamp(self, files: list[str]) -> dict[str, object]:
        stamps: dict[str, object] = {file: stamp(file) for file in files}
        for prefix in (refs.OWN, refs.FETCHED, refs.PRIVATE):
            _stamp_folder(self._workspace.repository.common_dir / prefix, stamps)
        return stamps

    def _files_changed(self, files: list[str]) -> bool:
        before, self._stamps = self._stamps, self._stamp(files)
        return before != self._stamps

    def _holder_died(self) -> bool:
        """A killed runner, or a machine that fell silent, leaves its locks where they were."""
        workspace = self._workspace
        locks = {refs.own_name(name) for name in list(workspace.store.refs) if "/locks/" in name}
        before = self._dead_locks
        self._dead_locks = {lock for lock in locks if not workspace.leases.holder(lock)}
        return before != self._dead_locks

    def _queue_file_appeared(self) -> bool:
        queue, began = self._workspace.queue, time.monotonic()
        if began < self._next_listing or not queue.checkout:
            return False
        listed = split_paths(queue.start_listing().output())
        self._next_listing = began + max(_LISTING_INTERVAL, (time.monotonic() - began) / _LISTING_SHARE)
        return not set(filter(is_queue_file, listed)).issubset(queue.paths)


def _stamp_folder(folder: str | Path, stamps: dict[str, object]) -> None:
    """Git moves a ref by renaming a new file over it, which the folder shows without a call for each ref."""
    stamps[str(folder)] = stamp(folder)
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    _stamp_folder(entry.path, stamps)
                else:
                    stamps[entry.path] = entry.inode()
    except OSError:
        pass
