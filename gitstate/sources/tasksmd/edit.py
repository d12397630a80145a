"""Edits a queue file by whole blocks, keeping every other byte."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from itertools import groupby

from msgspec.structs import replace

from gitstate.errors import GrindError
from gitstate.sources.tasksmd.entries import Entry, QueueFile
from gitstate.sources.tasksmd.parse import parse
from gitstate.sources.tasksmd.placement import find_place
from gitstate.sources.tasksmd.syntax import SPACE, flush_left

_BOX = re.compile(rb"\[[^\]]*\]")
_LINE_END = re.compile(rb"\r\n|\r|\n")


def finish(data: bytes, entry: Entry) -> bytes:
    """Removes an entry of `parse(data)`, or ticks it where the file keeps finished items."""
    queue = _editable(data)
    others = [other for other in queue.entries if other.line != entry.line]
    if not any(own.line == entry.line and own.block == entry.block for own in queue.entries):
        raise GrindError(f'the task "{entry.title}" is not on line {entry.line}; read the queue file again')
    if entry.status == "done":
        return data

    bom, lines = _split(data)
    start, end = entry.line - 1, entry.last_line
    if all(other.status != "done" for other in others):
        removed = bom + b"".join(_without(lines, start, end))
        # Its neighbours may join up, as an indented item does with the one that is now above it.
        if _readings(parse(removed).entries) == _readings(others):
            return removed
    lines[start] = _BOX.sub(b"[x]", lines[start], count=1)
    return bom + b"".join(lines)


def insert(data: bytes, entries: Sequence[Entry]) -> bytes:
    """Adds entries read from another version of the file, each at the end of its section."""
    _editable(data)
    for _, group in groupby(entries, key=lambda entry: entry.headings):
        data = _insert_in_section(data, list(group))
    return data


def append(data: bytes, entry: Entry, priority: str | None) -> bytes:
    """Adds an entry at the end of a priority's section, or with none at the end of the file."""
    if priority:
        return insert(data, [_under(parse(data), entry, priority)])
    last = _editable(data).sections[-1]
    return insert(data, [replace(entry, headings=last.headings, heading_levels=last.heading_levels)])


def move(data: bytes, entry: Entry, priority: str | None) -> bytes:
    """Moves an entry of `parse(data)` to the end of a priority's section, or out of all of them."""
    if entry.priority == priority:
        return data
    others = [other for other in _editable(data).entries if other.line != entry.line]
    bom, lines = _split(data)
    rest = bom + b"".join(_without(lines, entry.line - 1, entry.last_line))
    if _readings(parse(rest).entries) != _readings(others):
        raise GrindError(f'moving "{entry.title}" would change the tasks beside it; move it by hand')
    return insert(rest, [_under(parse(rest), entry, priority)])


def _under(queue: QueueFile, entry: Entry, priority: str | None) -> Entry:
    """The entry, as if it had been read under this priority's heading."""
    if not priority:
        return replace(entry, priority=None, headings=(), heading_levels=())
    # Where there is no such section, it goes beside the other priorities, or else below the file's title.
    ranked = [section for section in queue.sections if section.priority]
    title = next((section for section in queue.sections if section.level == 1), queue.sections[0])
    headings, levels = title.headings, title.heading_levels
    if ranked:
        headings, levels = ranked[0].headings[:-1], ranked[0].heading_levels[:-1]
    level = ranked[0].level if ranked else 2
    return replace(entry, priority=priority, headings=(*headings, priority), heading_levels=(*levels, level))


def _insert_in_section(data: bytes, entries: list[Entry]) -> bytes:
    queue = parse(data)
    bom, lines = _split(data)
    place = find_place(queue.sections, entries[0])
    readable = queue.unclosed_line - 1 if queue.unclosed_line > 1 else len(lines)
    end = next((section.line - 1 for section in queue.sections if section.line > place.after.line), readable)
    siblings = [] if place.new_headings else [e for e in queue.entries if place.after.line < e.line <= end]
    at = siblings[-1].last_line if siblings else end
    while at and _is_blank(lines[at - 1]):
        at -= 1

    if len(siblings) > 1:
        gap = "\n" if siblings[-1].line > siblings[-2].last_line + 1 else ""
    else:
        gap = "\n" if any("\n" in entry.block for entry in (*siblings, *entries)) else ""
    blocks = [flush_left(entry.block) for entry in entries]
    text = "".join(f"{heading}\n\n" for heading in place.new_headings) + f"\n{gap}".join(blocks) + "\n"
    if at:
        ends_line = lines[at - 1].endswith((b"\n", b"\r"))
        text = ("" if ends_line else "\n") + (gap if siblings else "\n") + text
    if not siblings and at < len(lines) and not _is_blank(lines[at]):
        text += "\n"

    line_end = _LINE_END.search(lines[max(at - 1, 0)] if lines else b"") or _LINE_END.search(data)
    added = text.encode().replace(b"\n", line_end[0] if line_end else b"\n")
    edited = bom + b"".join([*lines[:at], added, *lines[at:]])

    before = [entry.block for entry in queue.entries if entry.line <= at]
    after = [entry.block for entry in queue.entries if entry.line > at]
    if [entry.block for entry in _editable(edited).entries] != before + blocks + after:
        raise GrindError(
            f'the task "{entries[0].title}" cannot be added after line {at} of the queue file;'
            " close any open code fence or comment there, and unindent the top-level items"
        )
    return edited


def _editable(data: bytes) -> QueueFile:
    queue = parse(data)
    if not queue.editable:
        causes = "; ".join(f"line {p.line}: {p.message}" for p in queue.problems if p.fatal)
        raise GrindError(f"the queue file cannot be edited: {causes}")
    return queue


def _split(data: bytes) -> tuple[bytes, list[bytes]]:
    bom = BOM_UTF8 if data.startswith(BOM_UTF8) else b""
    return bom, data[len(bom) :].splitlines(keepends=True)


def _without(lines: list[bytes], start: int, end: int) -> list[bytes]:
    """Drops a block, and one blank line if two would meet or one would be left at an end of the file."""
    if start == 0 or _is_blank(lines[start - 1]):
        if end < len(lines) and _is_blank(lines[end]):
            end += 1
        elif end == len(lines) and start:
            start -= 1
    return lines[:start] + lines[end:]


def _is_blank(line: bytes) -> bool:
    return not line.decode().strip(SPACE + "\r\n")


def _readings(entries: Iterable[Entry]) -> list[tuple[object, ...]]:
    return [(entry.block, entry.headings, entry.policies) for entry in entries]
