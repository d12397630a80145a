"""Evidence on landed commits. It is derived from the log, so it can always be written again."""

import stat
from collections.abc import Mapping

from dulwich.objects import Blob, ObjectID, Tree

from gitstate.git.batch import RefUpdate
from gitstate.store import refs
from gitstate.store.store import Store


def write_notes(store: Store, notes: Mapping[str, str], joined: str = "") -> RefUpdate:
    """Builds a notes commit, and returns the ref update for the caller's transaction.

    Dulwich's and git's own writers lose notes under contention, which a transaction cannot.
    """
    objects = store.objects
    old = store.repository.resolve(refs.NOTES)
    root = objects.tree(f"{refs.NOTES}^{{tree}}")
    folders: dict[bytes, Tree] = {}
    for commit, text in notes.items():
        name = commit.encode()
        if name in root:  # Git keeps a small tree flat, and would join the two notes.
            del root[name]
        if name[:2] not in folders:
            folders[name[:2]] = objects.tree(root[name[:2]][1].decode()) if name[:2] in root else Tree()
        blob = objects.add(Blob.from_string(text.encode()))
        folders[name[:2]].add(name[2:], stat.S_IFREG | 0o644, ObjectID(blob.encode()))
    for prefix, folder in folders.items():
        root.add(prefix, stat.S_IFDIR, ObjectID(objects.add(folder).encode()))
    return RefUpdate(
        refs.NOTES,
        old,
        objects.commit(
            b"Record evidence\n", objects.add(root), [parent for parent in (old, joined) if parent]
        ),
    )
