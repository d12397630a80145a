"""What can be told about a slice's verification commands without running them."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterator
from itertools import pairwise

from gitstate.model.plan_paths import is_concrete, is_safe, normal

_BROAD = re.compile(
    r"make(?: (?:test|check|verify|all))*|go test \./\.\.\.|(?:npm|pnpm|yarn|bun)(?: run)? test"
    r"|(?:python3? -m )?pytest(?: -q)?|cargo test|tox"
)
_FILTER = re.compile(r"""(?<!\S)(?:-run|-k|--filter|--testNamePattern)[ =]['"^]*([\w@/-]+)[$'"]*(?!\S)""")
_PATH = re.compile(
    r"\./[\w./-]+|[\w.-]+(?:/[\w.-]+)*/(?:[\w-][\w.-]*\.[A-Za-z]{1,5})?|[\w-]+\.(?:py|sh|js|ts)"
)
_DESTRUCTIVE = re.compile(r"\b(?:sudo|rm -\w*[rf]|git (?:push|commit|reset|checkout|clean|stash))")
_HIDES_FAILURE = {"|", "||", ";", "&"}
_PRINTS = {"echo", "printf"}


def is_broad(command: str) -> bool:
    return bool(_BROAD.fullmatch(command))


def filters(command: str) -> list[str]:
    """The plain names by which it selects tests or packages."""
    return _FILTER.findall(command)


def hazard(command: str) -> str:
    words = _words(command)
    if words is None:
        return "has a quote that is never closed"
    if operators := _HIDES_FAILURE.intersection(words):
        return f"has an unquoted {min(operators)}, which can hide a failure"
    return "changes more than it checks" if _DESTRUCTIVE.search(command) else ""


def absent_paths(command: str, exists: Callable[[str], bool]) -> Iterator[tuple[str, bool]]:
    """Each path that it needs and that is not there, and whether it changes into it."""
    folder = ""
    for before, word in pairwise(["", *(_words(command) or ())]):
        name, enters = word.partition("::")[0].removesuffix("/..."), before == "cd"
        if not enters and (before in _PRINTS or ">" in before or not _PATH.fullmatch(name)):
            continue
        path = normal(posixpath.join(folder, name))
        if path == "." or (is_safe(path) and is_concrete(path) and "$" not in path):
            if path != "." and not exists(path):
                yield path, enters
            folder = path if enters else folder
        elif enters:
            return  # Nothing is known about the paths from here on.


def _words(command: str) -> list[str] | None:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:
        return None
