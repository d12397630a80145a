"""A read-only view of a project's files."""

import fnmatch
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath
from posixpath import join
from typing import Protocol

_WILDCARD = re.compile(r"[*?]|\[.*\]")


class Project(Protocol):
    """The files of a project, read-only, whether they lie in a folder or in a commit."""

    def names(self, folder: str = "") -> list[str]:
        """The entries of a folder; none if it is absent or is a file."""

    def read(self, path: str) -> bytes | None:
        """The content of a file; None if it is absent or is a folder."""


@dataclass(frozen=True)
class Folder:
    """A project whose files are read from a folder on disk."""

    root: Path

    def names(self, folder: str = "") -> list[str]:
        try:
            return sorted(os.listdir(self.root / folder))
        except (OSError, ValueError):
            return []

    def read(self, path: str) -> bytes | None:
        try:
            return (self.root / path).read_bytes()
        except (OSError, ValueError):
            return None


class Names(list[str]):
    """The entries of a folder, quick to search. Detection asks a wide folder a hundred questions."""

    @cached_property
    def _text(self) -> str:
        return f"/{'/'.join(self)}/"

    def __contains__(self, name: object) -> bool:
        return "/" not in str(name) and f"/{name}/" in self._text

    def may_match(self, glob: str) -> bool:
        return all(piece in self._text for piece in _WILDCARD.split(f"/{glob}/"))


class CachedProject:
    """A project with its answers cached, since every toolchain starts with the same questions."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._names: dict[str, list[str]] = {}
        self._contents: dict[str, bytes | None] = {}

    def names(self, folder: str = "") -> list[str]:
        if folder not in self._names:
            self._names[folder] = Names(self._project.names(folder))
        return self._names[folder]

    def read(self, path: str) -> bytes | None:
        if path not in self._contents:
            listed = path.partition("/")[0] in self.names()
            self._contents[path] = self._project.read(path) if listed else None
        return self._contents[path]


def has_any(project: Project, *names: str) -> bool:
    return any(map(project.names().__contains__, names))


def has_javascript_tests(project: Project) -> bool:
    """Whether it has files that the test runners of Bun and Deno look for."""
    names = ("*[._]test", "*[._]spec", "test")
    return bool(
        matching(project, (f"**/{name}.{suffix}" for name in names for suffix in ("[jt]s", "[jt]sx")))
    )


def matching(project: Project, patterns: Iterable[str]) -> list[str]:
    """The paths that these globs match. A wildcard skips hidden and dependency folders."""
    return sorted({path for glob in patterns for path in _expand(project, "", _parts(glob))})


@lru_cache(maxsize=1024)
def _parts(glob: str) -> tuple[str, ...]:
    return PurePosixPath(glob).parts


@lru_cache(maxsize=1024)
def _matcher(glob: str) -> Callable[[str], object]:
    """Most are plain names, which need no pattern compiled."""
    return glob.__eq__ if set(glob).isdisjoint("*?[") else re.compile(fnmatch.translate(glob)).match


def _expand(project: Project, folder: str, parts: tuple[str, ...], depth: int = 3) -> Iterable[str]:
    if not parts:
        yield folder
        return
    if parts[0] == "**":
        yield from _expand(project, folder, parts[1:])
    names = project.names(folder)
    if isinstance(names, Names) and not names.may_match(parts[0]):
        return
    for name in filter(_matcher(parts[0]), names):
        is_hidden = name.startswith(".") and not parts[0].startswith(".")
        if is_hidden or (name != parts[0] and name in ("node_modules", "target")):
            continue
        if parts[0] == "**":
            if depth:
                yield from _expand(project, join(folder, name), parts, depth - 1)
        else:
            yield from _expand(project, join(folder, name), parts[1:])
