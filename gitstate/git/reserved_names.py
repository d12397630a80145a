"""Paths that git refuses, because some file system would take them for its own directory."""

import re

RESERVED = "has a name that git reserves for its own directory, so it cannot be checked out. Rename it."
_IGNORED_BY_MACOS = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_GIT_DIR = re.compile(r"(?:^|[/\\])(?:\.git|git~1)[. ]*(?:[/\\:]|\Z)", re.IGNORECASE | re.ASCII)


def is_reserved(path: str) -> bool:
    return bool(_GIT_DIR.search(_IGNORED_BY_MACOS.sub("", path)))
