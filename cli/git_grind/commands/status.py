"""`git grind status`."""

import click

from git_grind import status_view
from git_grind.opening import on_board
from git_grind.output import Command, show, warn
from gitstate.views.overview import overview, upkeep


@click.command(cls=Command)
def status() -> None:
    """What landed, what needs you, and what it cost."""

    document = on_board(lambda workspace: overview(workspace) | {"upkeep": upkeep(workspace)})
    for notice in document["notices"]:
        warn(notice)
    show(document, status_view.as_text, status_view.as_markdown)
