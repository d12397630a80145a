"""`git grind plan`."""

from typing import IO, Any

import click

from git_grind import rendering
from git_grind.actions import id_parameters, one_id
from git_grind.commands.gates import on_its_target, show_task
from git_grind.opening import in_workspace
from git_grind.output import Command, show, warn
from git_grind.progress import showing
from git_grind.running import AGENT_SETTINGS, setting_options, stop_on_signals
from gitstate.actions.guards import idle_task
from gitstate.actions.planning.plans import submit_plan
from gitstate.actions.workspace import Workspace
from gitstate.runner.context import Run
from gitstate.runner.inspection import plan_now
from gitstate.runner.terms import settle_terms

_MOST_READ = 64 * 2**20


@click.command(
    cls=Command,
    params=[*id_parameters(), *setting_options((*AGENT_SETTINGS, "plan_backend", "plan_model", "prompt"))],
)
@click.option(
    "--file", type=click.File("rb"), metavar="PATH", help="Take the plan from this JSON file, or - for stdin."
)
def plan(name: str | None, id: str | None, file: IO[bytes] | None, **values: Any) -> None:
    """Cut a task into slices, by a read-only agent session or from a file."""
    name = one_id(name, id)
    data = file.read(_MOST_READ) if file else None

    def routine(workspace: Workspace) -> None:
        workspace.refresh()
        if data is not None:
            document = submit_plan(workspace, name, data)
            for notice in document.get("notices", ()):
                warn(notice)
            show(document, rendering.task, rendering.as_markdown)
            return
        run = Run(workspace, settle_terms(workspace))
        stop_on_signals(run)
        with showing(run):
            task = plan_now(run, idle_task(workspace, name))
        show_task(workspace, task)

    in_workspace(routine, None if file else on_its_target(name, values))
