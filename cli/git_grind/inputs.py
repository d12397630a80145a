"""What the commands on plans, notes and workspaces share: their inputs."""

from collections.abc import Callable
from typing import TypeVar

import click

from git_grind.opening import in_workspace
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError

T = TypeVar("T")


def on_board(routine: Callable[[Workspace], T]) -> T:
    """In a workspace whose tasks are up to date."""

    def refreshed(workspace: Workspace) -> T:
        workspace.refresh()
        return routine(workspace)

    return in_workspace(refreshed)


def read_given(path: str) -> bytes:
    """A file that the user names; `-` is standard input."""
    from gitstate.actions.given_files import read_bounded

    try:
        with click.open_file(path, "rb") as file:
            return read_bounded(file)
    except OSError as error:
        raise GrindError(f"cannot read {path}: {error.strerror}") from None
