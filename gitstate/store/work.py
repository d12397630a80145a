"""A task's unlanded work, kept on a ref so that nothing is lost with a worktree.

It is saved outside `refs/grind/`, which people push. What is fit to share is written again, as a copy.
"""

from collections.abc import Sequence
from typing import NamedTuple

from gitstate.git.batch import RefUpdate
from gitstate.store import refs
from gitstate.store.keys import fingerprint
from gitstate.store.store import Store


class SavedWork(NamedTuple):
    """A snapshot of a task's unlanded work, and the commit that the work is based on."""

    snapshot: str
    """A commit whose difference from its first parent is all of the work."""
    base: str


def saved_work(store: Store, key: str) -> SavedWork | None:
    return usable_work(store, store.repository.resolve(refs.PRIVATE_WORK + key))


def usable_work(store: Store, id: str) -> SavedWork | None:
    commit = store.objects.read(id) if id else None
    if commit and commit.parents and not commit.problem and store.trusts(fingerprint(commit.public_key)):
        return SavedWork(id, commit.parents[0])
    return None


def is_empty(store: Store, work: SavedWork) -> bool:
    resolve = store.repository.resolve
    return resolve(f"{work.snapshot}^{{tree}}") == resolve(f"{work.base}^{{tree}}")


def save_work(store: Store, key: str, base: str, tree: str, commit: str = "") -> RefUpdate:
    """The earlier snapshot is a parent too, so that the ref only moves forward."""
    ref = refs.PRIVATE_WORK + key
    old = store.repository.resolve(ref)
    parents = list(dict.fromkeys(parent for parent in (base, commit, old) if parent))
    return RefUpdate(ref, old, store.objects.write(f"work on {key}", {"work": key}, parents, tree))


def clear_work(store: Store, key: str, last: RefUpdate | None = None) -> list[RefUpdate]:
    """The next session starts with no edits. They stay in the ref's history, as does `last`, the newest."""
    saved = usable_work(store, last.new) if last else saved_work(store, key)
    if not saved:
        return []
    tree = store.repository.resolve(f"{saved.base}^{{tree}}")
    return [save_work(store, key, saved.base, tree, saved.snapshot)]


def copy_to_share(store: Store, key: str, work: SavedWork, parents: Sequence[str]) -> str:
    """The same files without the earlier snapshots, which may hold what must not leave."""
    tree = store.repository.resolve(f"{work.snapshot}^{{tree}}")
    payload = {"work": key, "copy_of": work.snapshot}
    with store.locked():
        return store.objects.write(
            f"work on {key}", payload, list(dict.fromkeys((work.base, *parents))), tree
        )


def original_of(store: Store, snapshot: str) -> str:
    """The private snapshot that this one is a copy of, or else itself."""
    original = (store.objects.read(snapshot).payload or {}).get("copy_of")
    return original if isinstance(original, str) and store.repository.is_id(original) else snapshot


def drop_work(store: Store, key: str) -> list[RefUpdate]:
    names = (prefix + key for prefix in refs.ALL_WORK)
    return [RefUpdate(name, old, "") for name in names if (old := store.repository.resolve(name))]
