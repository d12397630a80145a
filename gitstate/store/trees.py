"""Comparing and editing trees without starting git. Only the folders that differ are read."""

import os
import re
import stat
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from dulwich.objects import Blob, ObjectID, Tree

from gitstate.store.store import Store


class Entry(NamedTuple):
    """What a tree has under one name. The default stands for nothing."""

    mode: int = 0
    id: str = ""

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def is_gitlink(self) -> bool:
        return stat.S_IFMT(self.mode) == 0o160000

    @property
    def blob(self) -> str:
        """The id of a file's content or a link's target, or nothing."""
        return self.id if stat.S_ISREG(self.mode) or self.is_link else ""


class Difference(NamedTuple):
    """A file or folder that two trees have in different forms, or that one lacks."""

    path: str
    old: Entry
    new: Entry


def entries(store: Store, tree: str) -> dict[str, Entry]:
    """A tree's entries by name. `tree` is anything that git takes for one, or empty."""
    return dict(map(parse_entry, raw_entries(store, tree)))


def raw_entries(store: Store, tree: str) -> tuple[bytes, ...]:
    """A tree's entries as git stores them. In a wide folder, comparing these is far quicker than parsing."""
    found = store.repository.objects.read(tree) if tree else None
    return _split(found.data, len(found.id) // 2) if found and found.type == "tree" else ()


@lru_cache(maxsize=4)
def _split(data: bytes, id_length: int) -> tuple[bytes, ...]:
    return tuple(re.findall(rb"(?s)[^\0]+\0.{%d}" % id_length, data))


@lru_cache(maxsize=2**14)
def parse_entry(raw: bytes) -> tuple[str, Entry]:
    head, _, id = raw.partition(b"\0")
    mode, _, name = head.partition(b" ")
    return os.fsdecode(name), Entry(int(mode, 8), id.hex())


def differences(store: Store, old: str, new: str) -> list[Difference]:
    """The files and folders that differ between two commits or trees. With no `old`, everything is new."""
    found, folders = [], [("", old and f"{old}^{{tree}}", f"{new}^{{tree}}")]
    while folders:
        prefix, *trees = folders.pop()
        left_raw, right_raw = (set(raw_entries(store, tree)) for tree in trees)
        before, after = (dict(map(parse_entry, raw)) for raw in (left_raw - right_raw, right_raw - left_raw))
        for name in sorted({name for name, _ in before.items() ^ after.items()}):
            sides = before.get(name, Entry()), after.get(name, Entry())
            found.append(Difference(prefix + name, *sides))
            left, right = (side.id if side.is_folder else "" for side in sides)
            if left or right:
                folders.append((f"{prefix}{name}/", left, right))
    return found


def file_entry(store: Store, mode: int, text: str) -> Entry:
    """Stores a file's content. The caller holds the store's lock."""
    return Entry(mode, store.objects.add(Blob.from_string(text.encode(errors="surrogateescape"))))


def with_entries(store: Store, tree: str, changes: Mapping[str, Entry]) -> str:
    """Stores `tree` with these paths set, or removed by an empty entry. The caller holds the store's lock."""
    items = entries(store, tree) | {path: entry for path, entry in changes.items() if "/" not in path}
    below: dict[str, dict[str, Entry]] = {}
    for path, entry in changes.items():
        folder, _, rest = path.partition("/")
        if rest:
            below.setdefault(folder, {})[rest] = entry
    for folder, inner in below.items():
        old = items.get(folder, Entry())
        if old.is_folder or any(entry.id for entry in inner.values()):
            items[folder] = Entry(stat.S_IFDIR, with_entries(store, old.id if old.is_folder else "", inner))
    result = Tree()
    for name, entry in items.items():
        if entry.id:
            result.add(os.fsencode(name), entry.mode, ObjectID(entry.id.encode()))
    return store.objects.add(result)
