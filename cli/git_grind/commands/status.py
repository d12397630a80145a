"""`git grind status`."""

import click

from git_grind import status_view
from git_grind.opening import in_workspace
from git_grind.output import Command, Document, show, warn
from gitstate.actions.watching.overview import overview, upkeep
from gitstate.actions.workspace import Workspace


@click.command(cls=Command)
def status() -> None:
    """What landed, what needs you, and what it cost."""

    def routine(workspace: Workspace) -> Document:
        workspace.refresh()
        return overview(workspace) | {"upkeep": upkeep(workspace)}

    document = in_workspace(routine)
    for notice in document["notices"]:
        warn(notice)
    show(document, status_view.as_text, status_view.as_markdown)
