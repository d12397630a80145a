"""Noticing that a session's change lacks a file which its CLI did not let it write."""

from pathlib import PurePosixPath

from gitstate.agents.backend import Outcome
from gitstate.model.text import flat, shortened
from gitstate.runner.worktrees.slot import Slot

_LONGEST_LIST = 400


def describe_refused_writes(slot: Slot, outcome: Outcome) -> str:
    """Why the task needs a person, or nothing. Another attempt would meet the same rule."""
    paths = [path for path in outcome.refused_writes if _could_land(slot, path)]
    if not paths:
        return ""
    return (
        f"The agent's CLI did not let it write {shortened(flat(', '.join(paths)), _LONGEST_LIST)}, "
        "so its work may be incomplete. Allow that in the CLI's settings, make the edit yourself, "
        "or answer that the task can do without it."
    )


def _could_land(slot: Slot, path: str) -> bool:
    if ".git" in PurePosixPath(path).parts:
        return False
    return slot.worktree.git.attempt("check-ignore", "--quiet", f"./{path}") is None
