"""Files that a user names on the command line."""

import click

from gitstate.errors import GrindError


def read_given(path: str) -> bytes:
    """Reads a file that the user names; `-` is standard input."""
    from gitstate.actions.given_files import read_bounded

    try:
        with click.open_file(path, "rb") as file:
            return read_bounded(file)
    except OSError as error:
        raise GrindError(f"cannot read {path}: {error.strerror}") from None
