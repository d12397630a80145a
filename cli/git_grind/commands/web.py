"""`git grind web`."""

import gc

import click

from git_grind.opening import in_workspace
from git_grind.output import Command, show
from git_grind.terminal import Document, line
from gitstate.actions.workspace import Workspace


@click.command(cls=Command)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Any other than this one needs the token that is printed.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="The port; 0 for any free one.  [default: 8080, or a free one if that is taken]",
)
def web(host: str, port: int | None) -> None:
    """Serve a live, read-only board of the tasks."""
    from git_grind.web.server import serve

    gc.enable()
    gc.set_threshold(200_000)  # A chart decodes every session; frequent collections would slow it.

    def routine(workspace: Workspace) -> None:
        serve(workspace, host, port, lambda url: show({"url": url}, _text))

    in_workspace(routine)


def _text(document: Document) -> str:
    return f"The board is at {line(document['url'])}\nPress Ctrl-C to stop it."
