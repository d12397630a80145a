"""What a queue file reads as."""

from typing import Literal

from msgspec import Struct

NO_TASKS = "no checkbox tasks found, only other text; write each task as `- [ ] Title`"
Status = Literal["open", "done", "other"]


class Entry(Struct, frozen=True, kw_only=True):
    """A top-level checkbox item. `fields` is shared between readings of the same block: do not change it."""

    status: Status
    title: str
    priority: str | None = None
    id: str | None
    blocked_by: tuple[str, ...]
    claimed_by: str | None
    tags: tuple[str, ...]
    files: tuple[str, ...]
    fields: dict[str, str]
    standing: bool
    hold: str  # Why it must not be picked, apart from claims, standing loops and blockers given by id.
    headings: tuple[str, ...] = ()
    heading_levels: tuple[int, ...] = ()
    policies: tuple[str, ...] = ()
    block: str
    digest: str
    title_digest: str
    body_digest: str
    line: int = 1

    @property
    def last_line(self) -> int:
        return self.line + self.block.count("\n")


class Problem(Struct, frozen=True):
    """A fault or a doubtful spot at one line of a queue file."""

    line: int
    message: str
    fatal: bool  # Work may be hidden by it, so the file must not be called finished.


class Section(Struct, frozen=True):
    """A heading, with those above it. Level 0 is the part of the file before the first heading."""

    line: int
    level: int
    headings: tuple[str, ...]
    heading_levels: tuple[int, ...]
    priority: str | None


class QueueFile(Struct, frozen=True):
    """A parsed queue file: its entries, its sections, and the problems found in it."""

    entries: tuple[Entry, ...]
    problems: tuple[Problem, ...]
    editable: bool
    sections: tuple[Section, ...] = ()
    unclosed_line: int = 0  # Where a code fence or comment opens that takes in the rest of the file.
