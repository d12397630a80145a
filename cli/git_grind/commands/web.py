"""`git grind web`."""

import gc
import os
import stat
import sys

import click

from git_grind.opening import on_board
from git_grind.output import Command, show
from git_grind.terminal import Document, line
from git_grind.web.token import board_token
from gitstate.actions.guards import is_in_session, require_person
from gitstate.actions.workspace import Workspace


@click.command(cls=Command)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. On any other than this one, even reading needs the token.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="The port; 0 for any free one.  [default: 8417, or a free one if that is taken]",
)
@click.option("--read-only", is_flag=True, help="Only show the tasks, and take no action.")
@click.option("--show-token", is_flag=True, help="Print the token that lets a browser act, and exit.")
@click.option(
    "--new-token", is_flag=True, help="Replace the token, print it and exit. Then restart the board."
)
def web(host: str, port: int | None, read_only: bool, show_token: bool, new_token: bool) -> None:
    """Serve a live board on which to read the work, answer and approve."""
    from git_grind.web.access import Access
    from git_grind.web.server import serve

    gc.enable()
    gc.set_threshold(200_000)  # The timeline decodes every session; frequent collections would slow it.

    def announce(access: Access) -> None:
        show({"url": access.url, "plain_url": access.plain_url}, _text, paged=False)

    def routine(workspace: Workspace) -> None:
        if show_token or new_token:
            require_person(workspace, "have the board's token")
            show({"token": board_token(workspace, renew=new_token)}, lambda document: document["token"])
        else:
            serve(workspace, host, port, announce, read_only=read_only or is_in_session(workspace))

    on_board(routine)


def _text(document: Document) -> str:
    mode = os.fstat(sys.stdout.fileno()).st_mode
    # A file or a service's journal outlasts the moment, and a session could read it.
    if (stat.S_ISREG(mode) or stat.S_ISSOCK(mode)) and document["url"] != document["plain_url"]:
        return (
            f"The board is at {line(document['plain_url'])}\n"
            "Its token is kept out of this log. Add ?token= to the address, then what this prints: "
            "git grind web --show-token"
        )
    return f"The board is at {line(document['url'])}\nPress Ctrl-C to stop it."
