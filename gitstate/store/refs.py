"""The names of our refs, and moving them."""

import os
import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from gitstate.errors import GrindError
from gitstate.git.batch import RefUpdate
from gitstate.git.process import GitError
from gitstate.git.repository import Repository

OWN = "refs/grind/"
FETCHED = "refs/grind-remote/"
LOGS = f"{OWN}log/"
LOCKS = f"{OWN}locks/"
RUNS = f"{OWN}runs/"
TASK_LOCKS = f"{OWN}locks/task/"
SLOT_LOCKS = f"{OWN}locks/slot/"
LANDING_LOCKS = f"{OWN}locks/landing/"
WORK = f"{OWN}work/"
"""Saved work that a remote has been given."""
PRIVATE = "refs/grind-private/"
PRIVATE_WORK = f"{PRIVATE}work/"
ALL_WORK = PRIVATE_WORK, WORK
KEPT = "refs/grind-kept/log/"
# Slots for checks are numbered clear of those for sessions, since tests choose their ports by that number.
CHECK_OFFSET = 100
NOTES = "refs/notes/grind"

STATE = OWN, FETCHED, KEPT, PRIVATE

_LOG = re.compile(rf"(?:(?:{OWN}|{FETCHED}.+/)log/|{KEPT})[^/]+")
_FETCHED = re.compile(rf"^{FETCHED}.+?/(?=(?:log|locks|work|runs)/)")
_LOCK_FILE = re.compile(r"Unable to create '(.+\.lock)': File exists")
# Git holds a ref's lock for milliseconds, and our own writers take turns.
_STALE_AFTER = 2.0
_PATIENCE = 10.0


class RefMoved(GrindError):
    """A ref did not have the value that was expected."""


def log_tips(refs: Mapping[str, str]) -> dict[str, str]:
    return {name: id for name, id in refs.items() if _LOG.fullmatch(name)}


def own_name(ref: str) -> str:
    """What a fetched ref is called in the clone that wrote it."""
    return _FETCHED.sub(OWN, ref)


def work_key(ref: str) -> str:
    """The key of the task whose saved work a ref holds."""
    return ref.rpartition("/")[2]


def fetched_copies(refs: Mapping[str, str], ref: str) -> list[str]:
    ending = ref.removeprefix(OWN[:-1])
    return [name for name in list(refs) if name.endswith(ending) and name.startswith(FETCHED)]


def move(repository: Repository, updates: Sequence[RefUpdate]) -> None:
    """Moves refs in one transaction, with expected old values. It clears the lock file of a killed writer."""
    give_up = time.monotonic() + _PATIENCE
    first_seen: dict[Path, float] = {}
    while True:
        try:
            return repository.ref_writer.commit(updates)
        except GitError as error:
            if any(repository.resolve(name) != old for name, old, _ in updates):
                raise RefMoved(error.output) from None
            if not os.statvfs(repository.common_dir).f_bavail:  # Git does not always say why it cannot write.
                raise GrindError(f"the disk is full: {error}") from None
            match = _LOCK_FILE.search(error.output)
            if not match and "cannot lock references" not in error.output:
                raise
            lock = Path(match[1]) if match else repository.common_dir / "reftable/tables.list.lock"
        now = time.monotonic()
        is_ours = any(str(lock).endswith(f"/{name}.lock") for name, _, _ in updates)
        waited = now - first_seen.setdefault(lock, now)
        # A lock on all refs may be a slow `git gc`'s, so it has to be far older before it counts as stale.
        if (is_ours and waited > _STALE_AFTER) or _age(lock) > (_STALE_AFTER if is_ours else 600):
            lock.unlink(missing_ok=True)
        elif now > give_up:
            raise GrindError(
                f"{lock} keeps git from moving refs. If no git command is running, remove that file"
            )
        else:
            time.sleep(0.02)


def clear_stale_locks(repository: Repository, prefix: str) -> None:
    """Removes old lock files under a prefix of refs that git itself moves, as in a fetch."""
    time.sleep(0.1)
    # Unlike rglob, os.walk passes over a folder that git removes meanwhile.
    for folder, _, names in os.walk(repository.common_dir / prefix):
        for lock in (Path(folder, name) for name in names if name.endswith(".lock")):
            if _age(lock) > _STALE_AFTER:
                lock.unlink(missing_ok=True)


def _age(path: Path) -> float:
    try:
        return time.time() - path.stat().st_mtime
    except FileNotFoundError:
        return 0
