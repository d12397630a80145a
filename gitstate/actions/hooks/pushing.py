"""Whether the push that called a hook will take place."""

import os
import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

import psutil

from gitstate.actions import hooks
from gitstate.actions.hooks.chaining import is_only_ours
from gitstate.actions.hooks.installation import hooks_folder
from gitstate.actions.workspace import Workspace

# A long option can be cut short, and short ones run together; -o takes the rest as its value.
_DRY_RUN = re.compile(r"--dr(y(-(r(un?)?)?)?)?|-[^-o]*n.*")


def is_real_push() -> bool:
    """Whether the push that called the hook will take place.

    False for a dry run, while the user's own hook may yet refuse it, and when there is no telling.
    """
    return _is_accepted() and _parent_git_is_pushing()


def _is_accepted() -> bool:
    if os.environ.get("GRIND_PUSH_ACCEPTED"):
        return True
    with Workspace(Path.cwd()) as workspace:
        hooks.update(workspace)  # For the next push.
        return is_only_ours(hooks_folder(workspace.repository) / "pre-push")


def _parent_git_is_pushing() -> bool:
    """Git does not tell hooks of a dry run, but its command line does."""
    try:
        git = next(
            (parent for parent in psutil.Process().parents() if parent.name() in ("git", "git-push")), None
        )
        return git is not None and not _is_dry_run(git.cmdline())
    except psutil.Error:
        return False


def _is_dry_run(words: Sequence[str]) -> bool:
    return any(map(_DRY_RUN.fullmatch, takewhile(lambda word: word != "--", words)))
