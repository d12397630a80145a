"""The files that a change edits."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

Reader = Callable[[str], bytes | None]
"""Gives the content of a path on one side of a change."""
Files = dict[str, str | None]
"""The text to give each path. None removes it."""

WORD = re.compile(r"\w+")
_COMMENT = re.compile(r"\s*(#(?!\[)|//|/\*|\*[ /]|-- |$)")
_LARGEST = 1_000_000


@dataclass(frozen=True)
class Edit:
    """One changed file. A side is read when it is first asked for, and is None where the file is absent."""

    path: str
    read_old: Reader
    read_new: Reader

    @cached_property
    def old(self) -> str | None:
        return decoded(self.read_old(self.path))

    @cached_property
    def new(self) -> str | None:
        return decoded(self.read_new(self.path))

    @property
    def is_huge(self) -> bool:
        """Whether the file is too large to be written by hand, or to be compared quickly."""
        return max(len(self.old or ""), len(self.new or "")) > _LARGEST


def decoded(content: bytes | None) -> str | None:
    return None if content is None else content.decode(errors="surrogateescape")


def code_lines(text: str | None) -> list[str]:
    """The lines of a text, without blank lines and comments."""
    return [line.rstrip() for line in (text or "").splitlines() if not _COMMENT.match(line)]


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())
