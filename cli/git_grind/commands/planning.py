"""`git grind plan`."""

from typing import Any

import click

from git_grind import rendering
from git_grind.actions import id_parameters, one_id
from git_grind.commands.gates import on_its_target, show_task
from git_grind.inputs import read_given
from git_grind.opening import on_board
from git_grind.output import Command, show, tasks_as_markdown, warn
from git_grind.running import AGENT_SETTINGS, one_step, setting_options
from gitstate.actions.guards import idle_task, require_person
from gitstate.actions.planning.plans import submit_plan
from gitstate.actions.workspace import Workspace
from gitstate.runner.inspection import plan_now


@click.command(
    cls=Command,
    params=[*id_parameters(), *setting_options((*AGENT_SETTINGS, "plan_backend", "plan_model", "prompt"))],
)
@click.option("--file", metavar="PATH", help="Take the plan from this JSON file, or - for stdin.")
def plan(name: str | None, id: str | None, file: str | None, **values: Any) -> None:
    """Cut a task into slices, by a read-only agent session or from a file."""
    name = one_id(name, id)
    data = None if file is None else read_given(file)

    def routine(workspace: Workspace) -> None:
        if data is not None:
            document = submit_plan(workspace, name, data)
            for notice in document.get("notices", ()):
                warn(notice)
            show(document, rendering.task, tasks_as_markdown)
            return
        task = idle_task(workspace, name)
        if task.state == "idea":
            require_person(workspace, "make an idea a task")
        with one_step(workspace) as run:
            task = plan_now(run, task)
        show_task(workspace, task)

    on_board(routine, None if file else on_its_target(name, values))
