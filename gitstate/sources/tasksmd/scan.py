"""Cuts a queue file into its top-level pieces.

The text is first split before every checkbox in the first column. What a chunk holds depends only on its text
and on the fence or comment open where it starts, so after an edit only the changed chunks are read again.
"""

import re
from enum import Enum, auto
from functools import lru_cache

from msgspec import Struct

from gitstate.sources.tasksmd.block import read_block
from gitstate.sources.tasksmd.entries import Entry, Problem
from gitstate.sources.tasksmd.fields import FIELD, SPEC_LABELS, label_of
from gitstate.sources.tasksmd.syntax import (
    BOX,
    CHECKBOX_ITEM,
    HEADING,
    LIST_ITEM,
    MARKER,
    OPEN_BOX,
    RULE,
    SPACE,
    Opaque,
    indent_of,
    opaque_opened_by,
)

CHUNK_BOUNDARY = re.compile(rf"\n(?! )(?={MARKER}[{SPACE}]+{BOX})")
_POLICY = re.compile(r"(?i)(?:[-*] +)?policy:")
_UNREADABLE = "this looks like a task but is not read as one; start the line with `- [ ] `"


class Kind(Enum):
    """The sorts of line, other than an entry, that the scanner reports."""

    HEADING = auto()
    POLICY = auto()
    PROSE = auto()
    LISTING = auto()  # A plain bullet or a table row.
    NESTED_BOX = auto()  # An open box under a plain bullet.
    OPENS = auto()  # A fence or comment starts.
    HIDDEN_BOX = auto()  # An open box in a fence or comment.
    REOPENS = auto()  # Another starts inside it, so its own end was probably forgotten.


class Mark(Struct, frozen=True):
    """A piece of a queue file that is not an entry, such as a heading or a policy."""

    kind: Kind
    text: str = ""
    level: int = 0


Piece = Entry | Problem | Mark


@lru_cache(maxsize=32768)
def scan(chunk: str, opaque: Opaque | None) -> tuple[tuple[tuple[int, Piece], ...], Opaque | None, int]:
    """The pieces with their line offsets, the fence or comment left open, and the number of lines."""
    scanner = _Scanner(chunk.split("\n"), opaque)
    scanner.run()
    return tuple(scanner.pieces), scanner.opaque, len(scanner.lines)


class _Scanner:
    """Walks the lines of one file.

    Each method that reads takes the offset of a line and returns that of the first line it left unread.
    """

    def __init__(self, lines: list[str], opaque: Opaque | None) -> None:
        self.lines = lines
        self.opaque = opaque
        self.pieces: list[tuple[int, Piece]] = []

    def run(self) -> None:
        at = self._read_opaque(0, self.opaque, opens=False) if self.opaque else 0
        while at < len(self.lines):
            text = self.lines[at].strip(SPACE)
            at = self._read_piece(at, text) if text else at + 1

    def _report(self, at: int, message: str, *, fatal: bool) -> None:
        self.pieces.append((at, Problem(0, message, fatal)))

    def _read_piece(self, at: int, text: str) -> int:
        line = self.lines[at]
        top_level = indent_of(line) < 4
        if top_level and (item := CHECKBOX_ITEM.match(text)):
            return self._read_entry(at, item[1], text[item.end() :])
        if opaque := opaque_opened_by(line):
            self.pieces.append((at, Mark(Kind.OPENS, opaque.name)))
            return self._read_opaque(at, opaque, opens=True)
        if OPEN_BOX.match(text):
            self._report(at, _UNREADABLE, fatal=True)
            return self._item_end(at, LIST_ITEM)[0] if LIST_ITEM.match(text) else at + 1
        if RULE.match(text):
            return at + 1
        if top_level and (heading := HEADING.match(text)):
            name = text[heading.end() :].strip()
            if name.rstrip("#").endswith(" "):
                name = name.rstrip("#").rstrip()
            self.pieces.append((at, Mark(Kind.HEADING, name, len(heading[1] or heading[2]))))
            return at + 1
        if top_level and LIST_ITEM.match(text):
            return self._read_plain_item(at, text)
        below = self.lines[at + 1].strip(SPACE) if at + 1 < len(self.lines) else ""
        if top_level and len(below) > 1 and set(below) in ({"="}, {"-"}) and text[0] not in "|>":
            self.pieces.append((at, Mark(Kind.HEADING, text, 1 if below[0] == "=" else 2)))
            return at + 2
        self.pieces.append((at, Mark(Kind.LISTING if text[0] == "|" else Kind.PROSE, text)))
        return at + 1

    def _read_entry(self, at: int, box: str, headline: str) -> int:
        end, unclosed = self._item_end(at, CHECKBOX_ITEM)
        entry, warnings = read_block("\n".join(self.lines[at:end]), box, headline, unclosed)
        if entry.title:
            self.pieces.append((at, entry))
            for warning in warnings:
                self._report(at, warning, fatal=False)
        elif entry.status == "open":
            self._report(at, "a checkbox with no title is not a task; add one after it", fatal=end > at + 1)
        return end

    def _read_plain_item(self, at: int, text: str) -> int:
        end, _ = self._item_end(at, LIST_ITEM)
        self.pieces.append((at, Mark(Kind.LISTING, text)))
        self.pieces += [(n, Mark(Kind.NESTED_BOX)) for n in range(at, end) if OPEN_BOX.match(self.lines[n])]
        return end

    def _item_end(self, start: int, sibling: re.Pattern[str]) -> tuple[int, Opaque | None]:
        """Where a list item ends, and the fence or comment that it leaves open."""
        lines, indent = self.lines, indent_of(self.lines[start])
        margin = " " * (indent + 2)
        unclosed = None
        end = at = start + 1
        while at < len(lines):
            line = lines[at]
            if text := line.lstrip(SPACE):
                if not line.startswith(margin) and not _belongs(text, indent_of(line) - indent, at == end):
                    break
                if text[0] in "`~<" and not unclosed and (opaque := opaque_opened_by(line)):
                    close = self._close_in_item(at, opaque, indent, sibling)
                    at, unclosed = (at, opaque) if close is None else (close, None)
                end = at + 1
            at += 1
        return end, unclosed

    def _close_in_item(self, start: int, opaque: Opaque, indent: int, sibling: re.Pattern[str]) -> int | None:
        """Pasted code often loses its indentation, so only the next item cuts the search short."""
        for at in range(start if opaque.is_comment else start + 1, len(self.lines)):
            line = self.lines[at]
            if indent_of(line) < indent + 2 and sibling.match(line.lstrip(SPACE)):
                break
            if opaque.closed_by(line):
                return at
        return None

    def _read_opaque(self, start: int, opaque: Opaque, *, opens: bool) -> int:
        self.opaque = opaque
        at = start
        while self.opaque and at < len(self.lines):
            line = self.lines[at]
            first = opens and at == start
            if opaque.closed_by(line) and (opaque.is_comment or not first):
                self.opaque = None
            if OPEN_BOX.match(line.strip(SPACE).removeprefix("<!--")):
                self.pieces.append((at, Mark(Kind.HIDDEN_BOX)))
            elif not first and opaque.reopened_by(line) and (opaque.is_comment or self.opaque):
                self.pieces.append((at, Mark(Kind.REOPENS)))
            at += 1
        if opaque.is_comment:
            comment = "\n".join(self.lines[start:at])
            self.pieces += [(start, Mark(Kind.POLICY, policy)) for policy in _policies(comment)]
            if OPEN_BOX.match(comment.partition("-->")[2]):
                self._report(at - 1, _UNREADABLE, fatal=True)
        return at


def _belongs(text: str, depth: int, adjacent: bool) -> bool:
    """Whether a line, `depth` columns right of an item's marker, is part of that item."""
    if depth >= 2:
        return True
    if field := FIELD.match(text):
        # A field that lost its indentation may be a blocker; a footer such as `**Updated**:` is not ours.
        return depth == 1 or (adjacent and label_of(field) in SPEC_LABELS)
    starts_piece = any(pattern.match(text) for pattern in (LIST_ITEM, HEADING, RULE, OPEN_BOX))
    return adjacent and not (starts_piece or text.startswith(("<", ">", "|", "```", "~~~", "[x]", "[X]")))


def _policies(comment: str) -> list[str]:
    policies: list[list[str]] = []
    wrapped: list[str] = []
    for line in comment.replace("<!--", "\n").replace("-->", "\n\n").split("\n"):
        text = line.strip()
        if label := _POLICY.match(text):
            wrapped = [text[label.end() :]]
            policies.append(wrapped)
        elif text:
            wrapped.append(text)
        else:
            wrapped = []
    return [policy for lines in policies if (policy := " ".join(lines).strip())]
