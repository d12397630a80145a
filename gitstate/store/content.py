"""Naming a tree's content with its queue files aside, so that ticking off a task voids no evidence."""

import hashlib
import posixpath
from collections.abc import Iterable

from gitstate.store.store import Store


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
        prefix = f"{folder}/".lstrip("/").encode(errors="surrogateescape")
        for name, mode, id in store.objects.tree(f"{tree}:{folder}").iteritems():
            if (prefix + name).decode(errors="surrogateescape") not in skipped:
                digest.update(b"%s%s\0%o %s\n" % (prefix, name, mode, id))
    return digest.hexdigest()[:32]


def change_id(before: str, after: str) -> str:
    """A digest of a change's content before and after.

    The same result from another start is another diff, and needs another review.
    """
    return hashlib.sha256(f"{before} {after}".encode()).hexdigest()[:32]
