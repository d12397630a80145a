"""Whether the push that called a hook is a dry run. Git does not tell hooks, but its command line does."""

import re
from collections.abc import Sequence
from itertools import takewhile

import psutil

# A long option can be cut short, and short ones run together; -o takes the rest as its value.
_DRY_RUN = re.compile(r"--dr(y(-(r(un?)?)?)?)?|-[^-o]*n.*")


def is_real_push() -> bool:
    """False as well when there is no telling."""
    try:
        git = next(
            (parent for parent in psutil.Process().parents() if parent.name() in ("git", "git-push")), None
        )
        return git is not None and not _is_dry_run(git.cmdline())
    except psutil.Error:
        return False


def _is_dry_run(words: Sequence[str]) -> bool:
    return any(map(_DRY_RUN.fullmatch, takewhile(lambda word: word != "--", words)))
