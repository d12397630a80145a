"""Naming a tree's content with its queue files aside, so that ticking off a task voids no evidence."""

import hashlib
import os
import posixpath
from collections.abc import Callable, Iterable
from functools import lru_cache

from gitstate.store.store import Store
from gitstate.store.trees import parse_entry, raw_entries


def content_id(store: Store, tree: str, queue_paths: Iterable[str]) -> str:
    """A digest of a tree, leaving out the queue files.

    Two ids can be compared when they were made with the same queue paths; otherwise they just differ.
    """
    skipped = set(queue_paths)
    folders = {""}
    for path in tuple(skipped):
        while path := posixpath.dirname(path):
            folders.add(path)
    skipped |= folders
    digest = hashlib.sha256()
    for folder in sorted(folders):
        prefix = f"{folder}/".lstrip("/")
        names = frozenset(path.removeprefix(prefix) for path in skipped if path.startswith(prefix))
        digest.update(b"".join(map(_lines(prefix, names), raw_entries(store, f"{tree}:{folder}"))))
    return digest.hexdigest()[:32]


@lru_cache(maxsize=64)
def _lines(prefix: str, skipped: frozenset[str]) -> Callable[[bytes], bytes]:
    """Gives what each entry of a folder adds to the digest. Most are the same from one tree to the next."""

    @lru_cache(maxsize=2**14)
    def line(raw: bytes) -> bytes:
        name, entry = parse_entry(raw)
        return b"" if name in skipped else os.fsencode(f"{prefix}{name}\0{entry.mode:o} {entry.id}\n")

    return line


def change_id(before: str, after: str) -> str:
    """A digest of a change's content before and after.

    The same result from another start is another diff, and needs another review.
    """
    return hashlib.sha256(f"{before} {after}".encode()).hexdigest()[:32]
