"""`git grind import`."""

from pathlib import Path
from shlex import quote
from typing import Any

import click

from git_grind.inputs import read_given
from git_grind.opening import on_board
from git_grind.output import Command, show, warn
from git_grind.running import as_flags, one_step, setting_options
from git_grind.terminal import Document, line
from gitstate.actions.given_files import text_of
from gitstate.actions.importing import add_drafts, drafts_of_json, name_from_the_top, queue_file
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError, UsageError
from gitstate.runner.splitting import split, was_split
from gitstate.sources.formats import read_queue
from gitstate.sources.imports.drafts import Drafts

_SETTINGS = "backend agent_command model plan_backend plan_model effort max_session prompt sandbox"


@click.command("import", cls=Command, params=setting_options(_SETTINGS.split()))
@click.argument("path")
@click.option(
    "--tag", default="", metavar="TAG", help="The task-master tag to read. Default: the current one."
)
def import_(path: str, tag: str, **values: Any) -> None:
    """Add the tasks of a prd.json, a tasks.json or a document to TASKS.md."""
    data, file = read_given(path), Path(path)

    def routine(workspace: Workspace) -> None:
        queue_file(workspace)
        name = "standard input" if path == "-" else name_from_the_top(workspace, file)
        text = text_of(data, name)
        if not text.strip():
            raise GrindError(f"{name} is empty")
        if file.name.lower() == "tasks.md" and read_queue(name, data).entries:
            raise UsageError(f"{name} is worked where it is: git grind run --queue {quote(path)}")
        if file.suffix.lower() == ".json" or text.lstrip().startswith("{"):
            drafts = drafts_of_json(file.absolute(), name, data, tag)
        elif tag:
            raise UsageError("--tag is only for a tasks.json of task-master")
        elif was_split(workspace, name, text):
            drafts = Drafts([], [f"{name} was imported before, and has not changed since"])
        else:
            with one_step(workspace) as run:
                drafts = split(run, name, text)
        document = add_drafts(workspace, drafts, name)
        for notice in document["notices"]:
            warn(notice)
        show(document, _added)

    on_board(routine, as_flags(values))


def _added(document: Document) -> str:
    added = (f"  {line(item['id'])}  {line(item['title'])}" for item in document["added"])
    return "\n".join((*added, document["message"]))
