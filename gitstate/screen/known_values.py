"""The user's own credentials: in the environment, in `.worktreeinclude`'s files, or in git-crypt."""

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
from gitstate.screen.encryption import decrypted_files, keys_as_text

_INCLUDE_FILE = ".worktreeinclude"
_MOST_READ = 2**20
_SHORTEST_FILE, _LONGEST_FILE = 16, 2**16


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
            values.update(dict.fromkeys(keys_as_text(self._repository), "a git-crypt key"))
            for name, path in self._included.items():
                with suppress(OSError):  # Then no worktree got a copy of it either.
                    text = os.fsdecode(read_if_present(path, _MOST_READ) or b"")
                    values.update(_described(settings_in(text), f" in {name}"))
                    if name in self._decrypted and _SHORTEST_FILE <= len(text.strip()) < _LONGEST_FILE:
                        values.setdefault(
                            os.fsencode(text.strip()), f"the text that git-crypt hides in {name}"
                        )
            self._values, self._stamps = values, stamps
        return self._values

    @cached_property
    def _decrypted(self) -> set[str]:
        return set(decrypted_files(self._repository, self._checkout) if self._checkout else ())

    @cached_property
    def _included(self) -> dict[str, Path]:
        checkout, names = self._checkout, sorted(self._decrypted)
        if checkout is None:
            return {}
        if (checkout / _INCLUDE_FILE).is_file():
            listing = self._repository.git_in(checkout).run(
                "ls-files", "-z", "--others", "--ignored", f"--exclude-from={_INCLUDE_FILE}"
            )
            names += (name for name in split_paths(listing) if not is_cache(name))
        return {name: checkout / name for name in names if (checkout / name).is_file()}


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
