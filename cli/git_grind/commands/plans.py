"""`git grind validate` and `staleness`."""

import os

import click

from git_grind.actions import id_parameters, one_id
from git_grind.inputs import read_given
from git_grind.opening import in_workspace, on_board
from git_grind.output import Command, show
from git_grind.terminal import Document, line, paint
from gitstate.actions.planning import plans
from gitstate.actions.planning.staleness import staleness as check_staleness


@click.command(cls=Command, params=id_parameters())
def validate(name: str | None, id: str | None) -> int:
    """Check a task's plan, or a plan file, without running anything.

    In place of the ID, give a file's path, or - for standard input.
    """
    subject = one_id(name, id)
    is_file = os.path.exists(subject) and not os.path.isdir(subject)
    if name and (is_file or name == "-" or name.endswith(".json") or name.startswith(("/", "./", "../"))):
        data = read_given(name)
        document = in_workspace(lambda workspace: plans.validate_file(workspace, data))
    else:
        document = on_board(lambda workspace: plans.validate_task(workspace, subject))
    verdict = (
        f"The plan is {'valid' if document['valid'] else 'not valid'}: {document['slices']} slice(s) to do"
    )
    show(
        document,
        lambda _: "\n".join((*_findings(document), f"{verdict}, {len(document['findings'])} finding(s).")),
    )
    return 0 if document["valid"] else 1


@click.command(cls=Command, params=id_parameters())
def staleness(name: str | None, id: str | None) -> None:
    """Show what has changed under a plan since it was written."""
    subject = one_id(name, id)
    document = on_board(lambda workspace: check_staleness(workspace, subject))
    show(
        document,
        lambda _: "\n".join(_findings(document)) or "Nothing that its pending slices name has changed.",
    )


def _findings(document: Document) -> list[str]:
    return [
        f"{paint(item['severity'], 'red' if item['severity'] == 'error' else 'yellow')}: "
        + line(f"{item['slice'] or 'plan'}: {item['message']} [{item['code']}]")
        for item in document["findings"]
    ]
