"""`git grind status`."""

import click

from git_grind import rendering
from git_grind.opening import in_workspace
from git_grind.output import Command, Document, line, paint, show, warn
from gitstate.actions.overview import overview
from gitstate.actions.workspace import Workspace
from gitstate.model.task import FINISHED
from gitstate.model.usage import Usage


@click.command(cls=Command)
def status() -> None:
    """What landed, what needs you, and what it cost."""

    def routine(workspace: Workspace) -> Document:
        workspace.refresh()
        return overview(workspace)

    document = in_workspace(routine)
    for notice in document["notices"]:
        warn(notice)
    show(document, _text)


def _text(document: Document) -> str:
    counts, room = document["counts"], max(rendering.width() - 2, 0)
    still_open = sum(count for state, count in counts.items() if state not in FINISHED)
    lines = [paint(f"Landed: {counts.get('completed', 0):,}", bold=True)]
    lines += [f"  {line(item['commit'][:7] + ' ' + item['title'], room)}" for item in document["landed"]]
    if document["running"]:
        lines.append(paint(f"Running: {len(document['running'])}", bold=True))
        lines += [
            "  " + line(f"{item['id']} ({item['state']}) by {item['holder']}", room)
            for item in document["running"]
        ]
    lines += [
        paint(f"Needs you: {document['needs_you_total']:,}", bold=True),
        *rendering.needs(document["needs_you"]),
    ]
    lines.append(f"{paint('Queue:', bold=True)} {still_open:,} open, {document['ready']:,} ready")
    lines.append(f"{paint('Spent:', bold=True)} {Usage(**document['usage']).describe()}")
    return "\n".join(lines)
