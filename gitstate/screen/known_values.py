"""The user's own credentials: those in the environment, and in the files that `.worktreeinclude` copies."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from gitstate.files import read_if_present, stamp
from gitstate.git.process import split_paths
from gitstate.git.repository import Repository
from gitstate.model.caches import is_cache
from gitstate.model.redaction import secret_in, settings_in

_INCLUDE_FILE = ".worktreeinclude"
_MOST_READ = 2**20


class KnownValues:
    """Values that no change may add, each with words that name it without quoting it."""

    def __init__(self, repository: Repository, checkout: Path | None) -> None:
        self._repository = repository
        self._checkout = checkout
        self._stamps: list[tuple[int, ...]] | None = None
        self._values: dict[bytes, str] = {}

    def current(self) -> dict[bytes, str]:
        """The same object for as long as no included file changes."""
        stamps = [stamp(path) for path in self._included.values()]
        if stamps != self._stamps:
            values = dict(_described(self._repository.environ.items(), ""))
            for name, path in self._included.items():
                with suppress(OSError):  # Then no worktree got a copy of it either.
                    text = os.fsdecode(read_if_present(path, _MOST_READ) or b"")
                    values.update(_described(settings_in(text), f" in {name}"))
            self._values, self._stamps = values, stamps
        return self._values

    @cached_property
    def _included(self) -> dict[str, Path]:
        checkout = self._checkout
        if not (checkout and (checkout / _INCLUDE_FILE).is_file()):
            return {}
        listing = self._repository.git_in(checkout).run(
            "ls-files", "-z", "--others", "--ignored", f"--exclude-from={_INCLUDE_FILE}"
        )
        paths = {name: checkout / name for name in split_paths(listing) if not is_cache(name)}
        return {name: path for name, path in paths.items() if path.is_file()}


def _described(settings: Iterable[tuple[str, str]], place: str) -> Iterator[tuple[bytes, str]]:
    for name, value in settings:
        for spelling in _spellings(value):
            if secret := secret_in(name, spelling):
                yield os.fsencode(secret), f"the value of {name}{place}"


def _spellings(value: str) -> Iterator[str]:
    """As it is written, and as a program that reads the file gets it."""
    yield value
    if "\\" in value:
        with suppress(ValueError):
            yield re.sub("[\ud800-\udfff]", "?", json.loads(f'"{value}"'))
