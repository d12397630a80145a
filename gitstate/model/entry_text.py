"""An entry's text as a set of fields: what it asks for, and how two edits of it are merged."""

import re
import zlib
from typing import TypeVar

from msgspec.structs import replace

from gitstate.model.task import HUMAN_REVIEW_TAG
from gitstate.model.text import clip
from gitstate.model.values import Clash, Definition

T = TypeVar("T")

_LABEL = re.compile(r"\s*(?:[-*+]\s+)?(?:\*\*([^*]{1,120}?):?\*\*\s?:?|((?i:blocked by)):)")
_BOOKKEEPING = {"id", "tags", "blocked", "blocked by", "files", "touches", "backend", "model"}
"""Fields that say how a task is run, and not what it asks for."""
_HEADING, _FREE_TEXT = "title", "text"
_MERGED_PLACES = ("path", "headings", "policies", "files", "claimed_by", "standing", "backend", "model")
_LONGEST_SHOWN = 1000


def request_of(definition: Definition) -> list[str]:
    """The lines that say what is wanted. Where an entry has none, its title is all that it asks for."""
    lines = definition.description.split("\n")[1 if definition.source else 0 :]
    asked = [line.strip() for line in lines if line.strip() and _label_of(line) not in _BOOKKEEPING]
    return asked or [definition.title]


def digest_of(*texts: str) -> str:
    """A short name for some text, to tell whether it has changed."""
    return f"{zlib.crc32(chr(0).join(texts).encode(errors='replace')):08x}"


def merge(base: Definition | None, ours: Definition, theirs: Definition) -> tuple[Definition, list[Clash]]:
    """Ours, with the edit that led from `base` to theirs. With no base, each side adds what it has.

    Where both changed one field of the request, ours stays and the two are a clash.
    A human gate and the labels are always kept.
    """
    assert ours.source and theirs.source
    base = base or Definition("", source=replace(theirs.source, digest="", hold=""))
    assert base.source
    if base.source.digest == ours.source.digest:  # Two machines may have redacted one text differently.
        base = replace(base, title=ours.title, description=ours.description)
    assert base.source
    before, mine, edited = _fields(base), _fields(ours), _fields(theirs)
    picked = {name: _pick(before.get(name), mine.get(name), edited.get(name)) for name in mine | edited}
    fields = {name: text for name, text in picked.items() if text is not None}
    title = _pick(base.title, ours.title, theirs.title)
    clashes = [
        Clash(name, clip(mine.get(name, ""), _LONGEST_SHOWN), clip(edited.get(name, ""), _LONGEST_SHOWN))
        for name in picked
        if name not in (*_BOOKKEEPING, _HEADING)
        and _clash(before.get(name), mine.get(name), edited.get(name))
    ]
    if _clash(base.title, ours.title, theirs.title):
        clashes.append(Clash(_HEADING, ours.title, theirs.title))
    tags = _merged_names(base.tags, ours.tags, theirs.tags)
    if HUMAN_REVIEW_TAG in ours.tags and HUMAN_REVIEW_TAG not in tags:
        tags = (*tags, HUMAN_REVIEW_TAG)
    hold = _pick(base.source.hold, ours.source.hold, theirs.source.hold)
    if _clash(base.source.hold, ours.source.hold, theirs.source.hold):
        hold = ours.source.hold or theirs.source.hold
    description = "\n".join(fields.values())
    if fields == edited:
        source, description = theirs.source, theirs.description
    elif fields == mine:
        source, description = ours.source, ours.description
    else:
        source = replace(theirs.source, digest=digest_of(description))
    places = {
        name: _pick(*(getattr(side.source, name) for side in (base, ours, theirs))) for name in _MERGED_PLACES
    }
    merged = Definition(
        title,
        description,
        _pick(base.priority, ours.priority, theirs.priority),
        tags,
        ours.labels,
        _merged_names(base.blocked_by, ours.blocked_by, theirs.blocked_by),
        replace(source, hold=hold, **places),
    )
    return merged, clashes


def shown_fields(definition: Definition) -> dict[str, str]:
    """Each field as a clash quotes it."""
    fields = {name: clip(text, _LONGEST_SHOWN) for name, text in _fields(definition).items()}
    return fields | {_HEADING: definition.title}


def _fields(definition: Definition) -> dict[str, str]:
    """Its first line, each `**Label**:` with the lines under it, and the lines before any label."""
    first, *rest = definition.description.split("\n")
    fields, name = {_HEADING: [first]} if first else {}, _FREE_TEXT
    for line in rest:
        name = _label_of(line) or (_FREE_TEXT if name in _BOOKKEEPING else name)
        fields.setdefault(name, []).append(line)
    return {name: "\n".join(lines) for name, lines in fields.items()}


def _label_of(line: str) -> str:
    found = _LABEL.match(line)
    return " ".join((found[1] or found[2]).lower().replace("-", " ").split()) if found else ""


def _pick(base: T, ours: T, theirs: T) -> T:
    return theirs if ours == base else ours


def _clash(base: object, ours: object, theirs: object) -> bool:
    return base != ours and base != theirs and ours != theirs


def _merged_names(base: tuple[str, ...], ours: tuple[str, ...], theirs: tuple[str, ...]) -> tuple[str, ...]:
    removed = set(base) - set(theirs)
    added = (name for name in theirs if name not in base)
    return tuple(dict.fromkeys((*(name for name in ours if name not in removed), *added)))
