"""Searching the folders that git ignores for files that may hold credentials. Such a folder can be huge."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from gitstate.model.caches import is_cache

_MOST_IN_A_FOLDER = 500
_MOST_ENTRIES = 20_000
_MOST_FILES = 1000
_LIKELY = re.compile(
    r"^\.|^[^.]+$|secret|credential|auth|account|settings"
    r"|\.(env|pem|key|p8|p12|pfx|jks|ppk|tfstate|tfvars|properties)\b",
    re.IGNORECASE,
)
_OF_INSTALLED_PACKAGES = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "autoload.php", "modules.txt"}


def likely_files(checkout: Path, folders: Iterable[str]) -> Iterator[str]:
    """Every file at the top of these folders, and deeper ones with a likely name, the nearest first."""
    waiting = deque((folder, True) for folder in folders)
    entries_left, files_left = _MOST_ENTRIES, _MOST_FILES
    while waiting:
        folder, is_top = waiting.popleft()
        if not is_top and min(entries_left, files_left) <= 0:
            return
        with suppress(OSError), os.scandir(checkout / folder) as listing:
            entries = list(islice(listing, _MOST_IN_A_FOLDER))
            entries_left -= len(entries)
            # Packages bring sample keys that their code may need.
            goes_deeper = _OF_INSTALLED_PACKAGES.isdisjoint(entry.name for entry in entries)
            for entry in entries:
                name = folder + entry.name
                if entry.is_dir(follow_symlinks=False):
                    if goes_deeper and entry.name != ".git" and not is_cache(f"{name}/"):
                        waiting.append((f"{name}/", False))
                elif is_top:
                    yield name
                elif _LIKELY.search(entry.name):
                    files_left -= 1
                    yield name
