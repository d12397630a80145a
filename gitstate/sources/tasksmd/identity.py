"""Which block is which task, as files are edited and tasks finish."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

from gitstate.model.names import slug
from gitstate.model.redaction import Redactor
from gitstate.model.task import Task
from gitstate.model.values import Definition, Source
from gitstate.sources.tasksmd.entries import Entry, QueueFile

Block = tuple[str | None, Definition]
"""An open entry: its own id, if it has one, and what it says."""

_RENAME_SIMILARITY = 0.6
_redact = Redactor({})  # By shape alone, so that every clone derives the same id.
_last_read: dict[str, tuple[QueueFile | None, str, list[Block], dict[str, Block]]] = {}


def source_of(definition: Definition) -> Source:
    assert definition.source
    return definition.source


def as_block(task: Task) -> Block:
    return task.id if source_of(task.definition).has_id else None, task.definition


def read_blocks(path: str, file: QueueFile) -> list[tuple[Entry, Block]]:
    entries = [entry for entry in file.entries if entry.status == "open"]
    return list(zip(entries, open_blocks(path, file), strict=True))


def open_blocks(path: str, file: QueueFile, hold: str = "") -> Sequence[Block]:
    """A file's open entries.

    One that reads as it did in the last version of the file is the same object, which is quick to compare.
    """
    last_file, last_hold, blocks, earlier = _last_read.get(path, (None, hold, [], {}))
    if file is last_file and hold == last_hold:
        return blocks
    entries = [entry for entry in file.entries if entry.status == "open"]
    titles = ["", *[entry.title_digest for entry in entries], ""]
    bodies = Counter([entry.body_digest for entry in entries])
    blocks, made = [], {}
    for x, around in zip(entries, zip(titles, titles[2:], strict=False), strict=True):
        is_unique, block = bodies[x.body_digest] == 1 and x.body_digest != "", earlier.get(x.block)
        if not (
            block
            and (old := block[1].source)
            and (old.neighbours, old.body_is_unique, old.headings, old.policies, old.hold)
            == (around, is_unique, x.headings, x.policies, hold or x.hold)
            and (block[0], block[1].blocked_by) == (x.id, x.blocked_by)
        ):
            block = x.id, _definition(path, x, around, is_unique, hold)
        made[x.block] = block
        blocks.append(block)
    _last_read[path] = file, hold, blocks, made
    return blocks


def _definition(
    path: str, entry: Entry, neighbours: tuple[str, str], is_unique: bool, hold: str
) -> Definition:
    source = Source(
        path,
        entry.digest,
        entry.title_digest,
        entry.body_digest,
        is_unique,
        neighbours,
        entry.id is not None,
        entry.headings,
        entry.policies,
        entry.files,
        entry.claimed_by or "",
        hold or entry.hold,
        entry.standing,
        entry.fields.get("backend", ""),
        entry.fields.get("model", ""),
    )
    priority: Any = entry.priority
    return Definition(entry.title, entry.block, priority, entry.tags, {}, entry.blocked_by, source)


def match(
    blocks: Sequence[Block],
    known: Mapping[str, Block],
    is_finished: Callable[[Source], bool] = lambda _: False,
    *,
    renames: bool = True,
    texts: Mapping[str, Sequence[str]] | None = None,
) -> dict[int, str]:
    """The key of the known task that each block is, by the block's number.

    `texts` has the digests of each task's other texts.

    The surest signs are tried first.
    """
    matched: dict[int, str] = {}
    waiting = dict(known)
    similar = _sharing_a_sign(blocks, known, texts or {})

    def pair(sign: Callable[[str | None, Source], Hashable], edited: bool) -> None:
        wanted = defaultdict(list)
        for key, (id, definition) in waiting.items():
            if (value := sign(id, source_of(definition))) is not None:
                wanted[value].append(key)
        for number, (id, definition) in similar if wanted else ():
            source = source_of(definition)
            keys = wanted.get(sign(id, source))
            if not keys or number in matched or (edited and is_finished(source)):
                continue
            if sign is _place and not _is_renamed(waiting[keys[0]][1], definition):
                continue
            matched[number] = keys.pop(0)
            del waiting[matched[number]]

    pair(lambda id, source: (source.path, source.digest, source.headings), edited=False)
    pair(lambda id, source: (source.path, source.digest), edited=False)
    others = {
        (source_of(waiting[key][1]).path, digest): key
        for key in waiting
        for digest in (texts or {}).get(key, ())
    }
    for number, (_, definition) in similar if others else ():
        key = others.get((source_of(definition).path, source_of(definition).digest), "")
        if key in waiting and number not in matched:
            matched[number] = key
            del waiting[key]
    pair(lambda id, source: id, edited=True)
    pair(lambda id, source: None if id else (source.path, source.title_digest), edited=True)
    pair(lambda id, source: (source.path, source.body_digest) if source.body_is_unique else None, edited=True)
    if renames:
        pair(_place, edited=True)
    return matched


def _sharing_a_sign(
    blocks: Sequence[Block], known: Mapping[str, Block], texts: Mapping[str, Sequence[str]]
) -> list[tuple[int, Block]]:
    """The blocks that could be one of the known tasks, with their numbers. In a long queue they are few."""
    sources = [source_of(definition) for _, definition in known.values()]
    ids = {id for id, _ in known.values() if id}
    digests = {x.digest for x in sources}.union(*texts.values())
    titles, places = {x.title_digest for x in sources}, {x.neighbours for x in sources}
    bodies = {x.body_digest for x in sources if x.body_is_unique}
    return [
        (number, block)
        for number, block in enumerate(blocks if known else ())
        if (x := block[1].source)
        and (
            block[0] in ids
            or x.digest in digests
            or x.title_digest in titles
            or x.body_digest in bodies
            or x.neighbours in places
        )
    ]


def _place(id: str | None, source: Source) -> Hashable:
    return source.path, source.neighbours


def _is_renamed(before: Definition, now: Definition) -> bool:
    """A block between the same neighbours is the same task only if it also resembles it."""
    old, new = source_of(before), source_of(now)
    if old.has_id:
        return old.title_digest == new.title_digest
    if old.title_digest == new.title_digest or (old.body_digest and old.body_digest == new.body_digest):
        return True
    words = (re.findall(r"\w+", definition.title[:500].lower()) for definition in (before, now))
    old_words, new_words = words
    return (
        set(old_words) <= set(new_words)
        or SequenceMatcher(None, old_words, new_words).ratio() >= _RENAME_SIMILARITY
    )


@lru_cache(maxsize=1 << 16)
def candidate(id: str | None, path: str, title: str, occurrence: int) -> tuple[str, str]:
    """The id and key of a new task, the same in every clone. Occurrences count from 1."""
    if id:
        return id, _hash(f"{id}\0{occurrence}")[:16]
    digest = _hash(f"{path}\0{title}")
    words = slug(_redact(title))
    # Words that hold the whole title tell tasks apart by themselves.
    is_whole = title.isascii() and len(title) <= len(words) + 2
    derived = f"{words}-{digest[: 4 if is_whole else 8]}" + (f"-{occurrence}" if occurrence > 1 else "")
    return derived, _hash(f"{digest}\0{occurrence}")[:16]


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
