"""Puts the pieces of a file together: which section each entry is in, and what may be hidden."""

import re
from functools import cached_property

from msgspec.structs import replace

from gitstate.sources.tasksmd.entries import NO_TASKS, Entry, Problem, Section
from gitstate.sources.tasksmd.scan import CHUNK_BOUNDARY, Kind, Mark, scan
from gitstate.sources.tasksmd.syntax import Opaque, priority_of

INTRO_LINES = 3
MAX_INHERITED_MIB = 64
_PLACEHOLDER = re.compile(
    r"(?i)[\W_]*(?:none|empty|all done|nothing(?: here| to do)?|no (?:\w+ )?tasks)(?: yet| left)?[\W_]*$"
)


class TooManyPolicies(Exception):
    """A file's headings and policies are too large to be given to each of its tasks.

    Each task gets a copy of the headings and policies above it, so a small file could fill memory.
    """


class _Scope:
    """A section while it is being read."""

    def __init__(self, section: Section, parent: "_Scope | None") -> None:
        self.section = section
        self.parent = parent
        self.own_policies: list[str] = []
        self.entries: list[tuple[int, Entry]] = []

    @cached_property
    def inherited_size(self) -> int:
        """What each of its entries carries, with a pointer for every text."""
        own = sum(len(text) + 8 for text in (*self.section.headings[-1:], *self.own_policies))
        return own + (self.parent.inherited_size if self.parent else 0)

    def policies(self) -> tuple[str, ...]:
        return (*(self.parent.policies() if self.parent else ()), *self.own_policies)

    def placed_entries(self) -> list[Entry]:
        if not self.entries:
            return []
        priority, headings, levels = self.section.priority, self.section.headings, self.section.heading_levels
        policies = self.policies()
        return [
            replace(
                entry,
                line=line,
                priority=priority,
                headings=headings,
                heading_levels=levels,
                policies=policies,
            )
            for line, entry in self.entries
        ]


class Outline:
    """The structure of a queue file: its sections, with the entries and policies in each."""

    def __init__(self, text: str) -> None:
        self._scope = _Scope(Section(0, 0, (), (), None), None)
        self._scopes = [self._scope]
        self._has_priorities = False
        self._content: list[tuple[int, bool]] = []  # Other text: its line, and whether it may be an intro.
        self._nested_boxes: list[int] = []
        self._opened = (0, "")
        self._hides_box = False
        self.problems: list[Problem] = []
        self.unclosed_line = 0

        self._read(text)
        if sum(len(scope.entries) * scope.inherited_size for scope in self._scopes) > MAX_INHERITED_MIB << 20:
            raise TooManyPolicies(
                f"the headings and policies, counted once for each task, are over {MAX_INHERITED_MIB} MiB;"
                " shorten them or split the file"
            )
        self.entries = [entry for scope in self._scopes for entry in scope.placed_entries()]
        self.sections = tuple(scope.section for scope in self._scopes)
        self._check_for_unread_work()

    def _read(self, text: str) -> None:
        line = 1
        opaque: Opaque | None = None
        for chunk in CHUNK_BOUNDARY.split(text):
            pieces, opaque, length = scan(chunk, opaque)
            for offset, piece in pieces:
                if isinstance(piece, Entry):
                    self._scope.entries.append((line + offset, piece))
                elif isinstance(piece, Problem):
                    self.problems.append(replace(piece, line=line + offset))
                else:
                    self._note(line + offset, piece)
            line += length
        if opaque:
            self.unclosed_line = self._opened[0]
            self._report_unclosed()

    def _note(self, line: int, mark: Mark) -> None:
        match mark.kind:
            case Kind.HEADING:
                self._enter_section(line, mark.text, mark.level)
            case Kind.POLICY:
                (self._scope if self._has_priorities else self._scopes[0]).own_policies.append(mark.text)
            case Kind.PROSE | Kind.LISTING if not _PLACEHOLDER.match(mark.text):
                self._content.append((line, mark.kind is Kind.PROSE and len(self._scopes) <= 2))
            case Kind.NESTED_BOX:
                self._nested_boxes.append(line)
            case Kind.OPENS:
                self._opened, self._hides_box = (line, mark.text), False
            case Kind.HIDDEN_BOX:
                self._hides_box = True
                if self._opened[1] != "comment":  # A list pasted from a chat often keeps its fence.
                    self._content.append((line, False))
            case Kind.REOPENS:
                self._report_unclosed()

    def _enter_section(self, line: int, heading: str, level: int) -> None:
        parent = self._scope
        while parent.parent and parent.section.level >= level:
            parent = parent.parent
        above = parent.section
        priority = priority_of(heading) or above.priority
        if priority and not self._has_priorities:
            self._has_priorities = True
            self._content.clear()  # Whatever precedes the first P heading is the queue's preamble.
        section = Section(line, level, (*above.headings, heading), (*above.heading_levels, level), priority)
        self._scope = _Scope(section, parent)
        self._scopes.append(self._scope)

    def _report_unclosed(self) -> None:
        if self._hides_box:
            line, name = self._opened
            message = f"this {name} is not closed, and hides the checkboxes after it; close it"
            self.problems.append(Problem(line, message, True))
            self._hides_box = False

    def _check_for_unread_work(self) -> None:
        if self._nested_boxes:
            nothing_open = all(entry.status != "open" for entry in self.entries)
            message = "a checkbox under a plain bullet is not a task; unindent it, or give the bullet a box"
            self.problems += [Problem(line, message, nothing_open) for line in self._nested_boxes]
        if self.entries or any(problem.fatal for problem in self.problems):
            return
        intro_lines = 0 if self._has_priorities else INTRO_LINES
        for count, (line, may_be_intro) in enumerate(self._content):
            if count >= intro_lines or not may_be_intro:
                self.problems.append(Problem(line, NO_TASKS, True))
                return
