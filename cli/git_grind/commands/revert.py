"""`git grind revert`."""

import shlex
from dataclasses import replace
from typing import Any

import click

from git_grind import rendering
from git_grind.actions import id_parameters, one_id
from git_grind.commands.gates import VERIFYING_SETTINGS, on_its_target
from git_grind.commands.merge import landing_flags
from git_grind.opening import on_board
from git_grind.output import Command, show, tasks_as_markdown, warn
from git_grind.running import run_to_end, setting_options
from gitstate.actions import tasks, undoing
from gitstate.actions.envelope import current
from gitstate.actions.guards import require_person
from gitstate.actions.lookup import find
from gitstate.actions.seen import require_task
from gitstate.actions.settle import refresh
from gitstate.actions.workspace import Workspace
from gitstate.model.guidance import command_line
from gitstate.model.task import Task
from gitstate.model.values import Gates
from gitstate.runner.configuring import read_config
from gitstate.runner.context import Run
from gitstate.runner.landing.merging import recorded_check
from gitstate.runner.preflight import require_passing
from gitstate.runner.reverting import make_revert


@click.command(
    cls=Command, params=[*id_parameters(), *setting_options((*VERIFYING_SETTINGS, "verify", "land"))]
)
@click.option(
    "--reason", default="", help="Why. It goes into the commit, and to the agent that redoes the task."
)
@click.option("--redo", is_flag=True, help="Then open the task again, under the same id.")
@click.option("--seen", default="", hidden=True)  # What the board showed of the task.
def revert(name: str | None, id: str | None, reason: str, redo: bool, seen: str, **values: Any) -> int:
    """Undo a landed task with a verified commit."""
    name = one_id(name, id)

    def routine(workspace: Workspace) -> int:
        require_person(workspace, "revert a task")
        request, task = tasks.Reopen(id=name, reason=reason), find(workspace, name).task
        undoing.require_landed(task)
        run = _runner(workspace, task)
        if seen:
            require_task(workspace, name, seen)
        dependants = [other.id for other in undoing.landed_dependants(workspace, task, run.target.place)]
        if dependants:
            warn(
                f"these landed tasks depend on {task.id}, and are not reverted: {', '.join(dependants)}. "
                "If they break without it, revert them first"
            )
        code, commit, undo = 0, undoing.reverted_by(workspace, task, run.target.place), None
        if not commit:
            undo = make_revert(run, task, undoing.landed_span(workspace, task, run.target.place), reason)
            summary = run_to_end(run, [undo])
            undo = workspace.store.task(undo.key)
            commit = undo.landing.commit if undo.landing else ""
            if not (commit or undo.awaits_pull_request()):
                warn(
                    summary["message"] if summary["exit_code"] == 1 else f"{task.id} is not reverted", "error"
                )
                code = summary["exit_code"] if summary["exit_code"] > 128 else 1
        if undo and not commit:
            again = command_line(
                task, "revert", shlex.join(("--redo", "--reason", reason)) if reason else "--redo"
            )
            preface = f"The revert of {task.id} has not landed. It is the task {undo.id}."
            document = current(workspace, undo, f"{preface} Once it has: {again}" if redo else preface)
        else:
            document = tasks.reopen(workspace, request) if redo else current(workspace, task)
            then = document["message"] if redo else f"To run it again: {command_line(task, 'reopen')}"
            document["message"] = f"Reverted by {commit[:12]}.\n{then}"
        facts = {"revert": {"id": undo and undo.id, "commit": commit or None}, "dependants": dependants}
        show(document | facts, rendering.task, tasks_as_markdown)
        return code

    # A failure is reported at once: no session is paid for.
    return on_board(routine, landing_flags(on_its_target(name, values)) | {"max_fix_attempts": "0"})


def _runner(workspace: Workspace, task: Task) -> Run:
    """One that verifies and lands, and reviews nothing."""
    config = read_config(workspace, recorded_check(workspace, [task]))
    gates: Gates = {name: gate for name, gate in config.gates.items() if name == "verification"}
    run = Run(workspace, replace(config, is_merge=True, gates=gates))
    require_passing(run)
    run.fetch()
    refresh(workspace)
    return run
