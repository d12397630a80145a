"""Finding the id that a misspelt blocker was meant to be.

A blocker that names no task counts as done, so a slip in one would start its task too early.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from string import ascii_lowercase

# In a number or a short word, as in `step-2` or `phase-b`, one changed character makes another task's id.
_LONG_WORD = re.compile("[a-z]{4,}")
_LONGEST_ID = 100


class IdSuggester:
    """Suggests which of the known ids an unknown one was meant to be."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._ids = {_folded(id): id for id in ids}

    def meant(self, unknown: str) -> str:
        """The id that differs from it only in case, separators or one slip of the hand, if there is one."""
        written = _folded(unknown)
        readings = _readings(written) if len(written) <= _LONGEST_ID else ()
        return next((self._ids[reading] for reading in readings if reading in self._ids), "")


def _folded(id: str) -> str:
    return id.lower().replace("_", "-")


@lru_cache(maxsize=64)  # A run reads the queue again after each landing.
def _readings(id: str) -> tuple[str, ...]:
    return id, *_slips(id)


def _slips(id: str) -> Iterator[str]:
    for word in _LONG_WORD.finditer(id):
        for at in range(word.start(), word.end() + 1):
            head, letter, tail = id[:at], id[at : at + 1], id[at + 1 :]
            yield from (head + other + letter + tail for other in ascii_lowercase)
            if at < word.end():
                yield from (head + other + tail for other in ("", *ascii_lowercase))
                yield head + tail[:1] + letter + tail[1:]
