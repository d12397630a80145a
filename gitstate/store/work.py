"""A task's unlanded work, kept on a ref so that nothing is lost with a worktree."""

from typing import NamedTuple

from gitstate.git.batch import RefUpdate
from gitstate.store import refs
from gitstate.store.keys import fingerprint
from gitstate.store.store import Store


class SavedWork(NamedTuple):
    snapshot: str
    """A commit whose difference from its first parent is all of the work."""
    base: str


def saved_work(store: Store, key: str) -> SavedWork | None:
    return usable_work(store, store.repository.resolve(refs.WORK + key))


def usable_work(store: Store, id: str) -> SavedWork | None:
    commit = store.objects.read(id) if id else None
    if commit and commit.parents and not commit.problem and store.trusts(fingerprint(commit.public_key)):
        return SavedWork(id, commit.parents[0])
    return None


def save_work(store: Store, key: str, base: str, tree: str, commit: str = "") -> RefUpdate:
    """The earlier snapshot is a parent too, so that the ref only moves forward."""
    old = store.repository.resolve(refs.WORK + key)
    parents = list(dict.fromkeys(parent for parent in (base, commit, old) if parent))
    return RefUpdate(
        refs.WORK + key, old, store.objects.write(f"work on {key}", {"work": key}, parents, tree)
    )


def drop_work(store: Store, key: str) -> list[RefUpdate]:
    old = store.repository.resolve(refs.WORK + key)
    return [RefUpdate(refs.WORK + key, old, "")] if old else []
