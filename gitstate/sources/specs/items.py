"""The checkboxes of a spec's task list, each with its number, its text and its place."""

import re
from dataclasses import dataclass, field

from gitstate.sources.tasksmd.entries import Problem
from gitstate.sources.tasksmd.syntax import (
    BOX,
    HEADING,
    MARKER,
    OPEN_BOX,
    RULE,
    SPACE,
    Opaque,
    indent_of,
    opaque_opened_by,
)

TASK_NUMBER = r"T-?\d{1,9}(?:[a-zA-Z]\d{0,3}|[._-][a-zA-Z]|(?:\.\d{1,9})+)?(?![^\W_])"
"""spec-kit's, such as T001 or T012a."""
OUTLINE_NUMBER = r"\d{1,4}[a-zA-Z]?(?:\.\d{1,4}[a-zA-Z]?)*(?![^\W_])"
"""Kiro's and OpenSpec's, such as 2 or 2.1."""

_ITEM = re.compile(rf"{MARKER}[{SPACE}]*(?P<box>\[[ \t\xa0xX~-]\](?![(\[])|{BOX})(?P<star>\\?\*(?![*\w]))?")
_LABELS = r"(?:\[[^\[\]]{1,30}\](?!\()[ ]*|\(P\)[ ]*)*"
_HEADLINE = re.compile(
    rf"(?P<before>{_LABELS})(?P<bold>[*_`]{{0,2}})(?:Task )?"
    rf"(?:\[?(?P<task>{TASK_NUMBER})\]?"
    rf"|(?P<outline>{OUTLINE_NUMBER})(?P<stop>[.):])?(?P<star>\*(?= ))?(?=[ *_`:]))"
    rf"(?P<close>[*_`]{{0,2}})[.:]?[ ]*(?:[-\u2013\u2014] )?(?P<after>{_LABELS})(?:: )?(?P<title>.*)"
)
_TASK_HEADING = re.compile(rf"[\W_]{{0,9}}(?:{TASK_NUMBER}|Task \d)")
_REFERENCE = re.compile(r"(?i)[-*+\s]*[_*]*(?:requirements?|depends|boundary)\b[_*]*:")
_UNREADABLE = "this looks like a task but is not read as one; start the line with `- [ ] `"


@dataclass(eq=False)
class Item:
    """One checkbox, with the lines that belong to it and not to a numbered subtask."""

    line: int
    indent: int
    mark: str
    """What its box holds: a space, `x`, or another sign."""
    number: str
    title: str
    is_optional: bool
    is_parallel: bool
    headings: tuple[str, ...]
    section: int
    """The line of the heading above it."""
    lines: list[str]
    steps: list[int] = field(default_factory=list)
    """The lines of the open boxes in its own text."""
    parent: "Item | None" = None
    children: "list[Item]" = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join(self.lines).rstrip()

    @property
    def is_group(self) -> bool:
        """Whether it only names its subtasks, and so is done when they are."""
        if all(child.is_optional for child in self.children):
            return False
        asks_for_more = any(line.strip() and not _REFERENCE.match(line) for line in self.lines[1:])
        return self.mark not in " x" or not asks_for_more

    @property
    def ancestors(self) -> "list[Item]":
        """Nearest first."""
        found, item = [], self.parent
        while item:
            found.append(item)
            item = item.parent
        return found


class Checklist:
    """A task list cut into its items, the prose around them, and what could not be read."""

    def __init__(self, text: str) -> None:
        self.items: list[Item] = []
        self.prose: list[str] = []
        self.problems: list[Problem] = []
        self.task_headings: list[int] = []
        """The lines of headings such as "T001: Add a model"."""
        self._headings: list[tuple[int, str]] = []
        self._section = 0
        self._current: Item | None = None
        self._latest: dict[str, Item] = {}
        self._read(text.split("\n"))

    def _read(self, lines: list[str]) -> None:
        opaque: Opaque | None = None
        opened_at, hides_box = 0, False
        for at, line in enumerate(lines, 1):
            if opaque:
                hides_box = hides_box or bool(OPEN_BOX.match(line.strip(SPACE)))
                opaque = None if opaque.closed_by(line) else opaque
                if self._current:
                    self._current.lines.append(line)
            elif opaque := opaque_opened_by(line):
                opened_at, hides_box = at, False
                self._add_text(line)
                opaque = None if opaque.is_comment and opaque.closed_by(line) else opaque
            else:
                self._read_line(at, line)
        if opaque and hides_box:
            message = f"this {opaque.name} is not closed, and hides the checkboxes after it; close it"
            self.problems.append(Problem(opened_at, message, True))

    def _read_line(self, at: int, line: str) -> None:
        text = line.strip(SPACE)
        if box := _ITEM.match(text):
            self._add_box(at, line, box)
            return
        if OPEN_BOX.match(text) and not text.startswith("|"):
            self.problems.append(Problem(at, _UNREADABLE, True))
        if indent_of(line) < 2 and (heading := HEADING.match(text)):
            level = len(heading[1] or heading[2])
            above = [x for x in self._headings if x[0] < level]
            self._headings = [*above, (level, text[heading.end() :].strip())]
            self._section, self._current = at, None
            if _TASK_HEADING.match(self._headings[-1][1]):
                self.task_headings.append(at)
        elif RULE.match(line):
            self._current = None
        else:
            self._add_text(line)

    def _add_text(self, line: str) -> None:
        """Text belongs to an item if it is indented under it, or follows it with no gap."""
        item = self._current
        if item and line.strip(SPACE) and indent_of(line) <= item.indent and not item.lines[-1].strip(SPACE):
            item = self._current = next((x for x in item.ancestors if x.indent < indent_of(line)), None)
        (item.lines if item else self.prose).append(line)

    def _add_box(self, at: int, line: str, box: re.Match[str]) -> None:
        headline = " ".join(box.string[box.end() :].split())
        mark, indent = box["box"][1:-1].strip().lower() or " ", indent_of(line)
        enclosing = [self._current, *self._current.ancestors] if self._current else []
        above = next((item for item in enclosing if item.indent + 2 <= indent), None)
        parts = _HEADLINE.match(headline)
        if parts and parts["outline"] and not ("." in parts["outline"] or (parts["stop"] and not above)):
            parts = None  # As in "100 users can log in", or a numbered step of a task.
        if above and not parts:
            above.lines.append(line)
            if mark == " " and not box["star"]:
                above.steps.append(at)
            self._current = above
            return
        number, title, labels = "", headline, re.split(r"(?<=\])\s*(?!\[|\s)", headline)[0]
        if parts:
            number, title = parts["task"] or parts["outline"], parts["title"]
            labels = parts["before"] + parts["after"]
            if parts["bold"] and not parts["close"]:
                title = title.replace(parts["bold"], "", 1)
        parent = self._latest.get(number.rpartition(".")[0]) or above
        item = self._current = Item(
            at,
            indent,
            mark,
            number,
            title.strip() or headline,
            bool(box["star"] or (parts and parts["star"]) or (parent and parent.is_optional)),
            "[P]" in labels or "(P)" in labels or headline.endswith(("[P]", "(P)")),
            tuple(name for _, name in self._headings),
            self._section,
            [line],
            parent=parent,
        )
        if parent:
            parent.children.append(item)
        if number:
            self._latest[number] = item
        if headline:
            self.items.append(item)
