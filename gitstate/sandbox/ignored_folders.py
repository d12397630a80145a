"""Searching the folders that git ignores for files that may hold credentials. Such a folder can be huge."""

import os
import re
from collections import deque
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gitstate.model.caches import is_cache

_MOST_OF_ANY_NAME = 500
_MOST_ENTRIES = 100_000
_MOST_FILES = 2000
_LIKELY = re.compile(
    r"^\.|^[^.]+$|secret|credential|auth|account|settings"
    r"|\.(env|pem|key|p8|p12|pfx|jks|ppk|tfstate|tfvars|properties)\b",
    re.IGNORECASE,
)
_OF_INSTALLED_PACKAGES = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "autoload.php", "modules.txt"}


class Search(NamedTuple):
    """The files in a folder that are worth reading, and whether all of the folder was looked at."""

    names: list[str]
    is_complete: bool


def likely_files(checkout: Path, top: str) -> Search:
    """The first files at the top of a folder, and all others with a likely name, the nearest first."""
    waiting, names, entries_left = deque([top]), list[str](), _MOST_ENTRIES
    while waiting:
        folder = waiting.popleft()
        with suppress(OSError), os.scandir(checkout / folder) as listing:
            entries = list(islice(listing, entries_left))
            entries_left -= len(entries)
            # Packages bring sample keys that their code may need.
            goes_deeper = _OF_INSTALLED_PACKAGES.isdisjoint(entry.name for entry in entries)
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    name = f"{folder}{entry.name}/"
                    if goes_deeper and entry.name != ".git" and not is_cache(name):
                        waiting.append(name)
                elif (folder == top and len(names) < _MOST_OF_ANY_NAME) or _LIKELY.search(entry.name):
                    names.append(folder + entry.name)
        if not entries_left or len(names) > _MOST_FILES:
            return Search(names[:_MOST_FILES], False)
    return Search(names, True)
