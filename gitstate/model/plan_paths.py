"""The paths that a plan names."""

import posixpath
import re
from collections.abc import Collection, Iterator
from typing import Protocol

_PATTERN = re.compile(r"[*?]|\.\.\.(?:/|$)|<.*>")


class Tree(Protocol):
    """The files that a plan starts from."""

    def kind(self, path: str) -> str:
        """`file`, `directory`, `uncommitted` for what only the user's checkout has, or nothing."""

    def mentioned(self, words: Collection[str]) -> set[str]:
        """Those of the words that occur in some file."""


def normal(path: str) -> str:
    return posixpath.normpath(path)


def is_safe(path: str) -> bool:
    """Whether the path stays among the repository's own files."""
    outside = re.match(r"[/~\\]|[A-Za-z]:[/\\]", path) or {"..", ".git"} & set(re.split(r"[/\\]", path))
    return path.isprintable() and not outside


def is_concrete(path: str) -> bool:
    return normal(path) != "." and not _PATTERN.search(path)


def with_folders(path: str) -> Iterator[str]:
    """The path, then each folder above it."""
    while path.strip("/"):
        yield path
        path = posixpath.dirname(path)
