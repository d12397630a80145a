"""`git grind open`."""

import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import click

from git_grind import output, rendering
from git_grind.actions import id_parameters, one_id
from git_grind.commands.gates import on_its_target, show_task
from git_grind.opening import on_board
from git_grind.output import Command, show, tasks_as_markdown, warn
from git_grind.running import one_step, setting_options
from gitstate.actions.envelope import current
from gitstate.actions.guards import idle_task, require_person
from gitstate.actions.outside import hand_over, is_mended, observe
from gitstate.actions.settle import refresh
from gitstate.actions.task_worktrees import prepare_worktree
from gitstate.actions.transact import current_task
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError, Interrupted
from gitstate.model.events import Released
from gitstate.model.guidance import command_line
from gitstate.model.task import Task
from gitstate.runner import by_hand
from gitstate.runner.worktrees.dependencies import SetupFailed


@click.command("open", cls=Command, params=[*id_parameters(), *setting_options(("setup", "sandbox"))])
@click.option("--no-shell", is_flag=True, help="Only get the worktree ready, and keep the task claimed.")
def open(name: str | None, id: str | None, no_shell: bool, **values: Any) -> None:
    """Start a shell in a task's worktree, to look at its work or mend it."""
    name = one_id(name, id)

    def routine(workspace: Workspace) -> None:
        require_person(workspace, "open a task's worktree")
        with workspace.store.locked():  # No runner can take the task meanwhile.
            workspace.store.refresh()
            before = idle_task(workspace, name)
            task = prepare_worktree(workspace, before)
        is_ours = by_hand.is_own_worktree(workspace, task)
        if is_ours:
            _install(workspace, task)
        resume = by_hand.conversation(workspace, task)
        lines = [f"The work is in {task.worktree}, on branch {task.branch}."]
        if resume:
            lines.append(f"To continue the agent's conversation there: {resume}")
        if no_shell or output.options["format"] != "text":
            lines.append(f"To give it back to the runners: {command_line(task, 'release')}")
            document = current(workspace, task, "\n".join(lines)) | {"resume_command": resume or None}
            show(document, rendering.task, tasks_as_markdown)
            return
        if task.block:
            lines.insert(0, f"{task.id} is blocked: {task.block.reason}")
        warn("\n".join((*lines, "Exit this shell when you are done. You need not commit.")), "info")
        own = by_hand.environment(workspace, task) if is_ours else nullcontext(workspace.repository.environ)
        with own as environ:
            _shell(task, environ)
        _close(workspace, task, keeps_claim=bool(before.outside_claim))

    on_board(routine, on_its_target(name, values))


def _install(workspace: Workspace, task: Task) -> None:
    """A broken setup may be the very thing to mend."""
    try:
        with one_step(workspace) as run:
            by_hand.install_dependencies(run, task)
    except Interrupted:
        raise click.Abort from None
    except SetupFailed as failure:
        warn(str(failure))
    except GrindError as error:
        warn(f"its dependencies are not installed: {error}")


def _shell(task: Task, environ: Mapping[str, str]) -> None:
    # Keys typed in the shell reach us too. A handler, unlike an ignored signal, is not inherited.
    for number in signal.SIGINT, signal.SIGQUIT:
        signal.signal(number, lambda number, frame: None)
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.SIG_DFL)
    subprocess.run([environ.get("SHELL") or "/bin/sh"], cwd=task.worktree, env=environ, check=False)
    signal.signal(signal.SIGINT, signal.default_int_handler)


def _close(workspace: Workspace, opened: Task, *, keeps_claim: bool) -> None:
    """Gives the work back, unless the person has passed it on or finished it from inside the shell."""
    refresh(workspace)
    task = current_task(workspace, opened.key)
    if not (task.is_open and task.claim == opened.claim and workspace.branch_tip(task)):
        show_task(workspace, task)
        return
    is_finished = True
    if (
        _is_unfinished(task)
        and sys.stdin.isatty()
        and is_mended(workspace, task, observe(workspace, task)[0])
    ):
        is_finished = click.confirm(
            "Is the task done now? If not, an agent goes on from here", True, err=True
        )
    closed = hand_over(workspace, task, *(() if keeps_claim else [Released()]), is_finished=is_finished)
    is_changed = closed.change and (not task.change or task.change.content != closed.change.content)
    show_task(
        workspace, closed, "Your work is saved, and is verified before any session." if is_changed else ""
    )


def _is_unfinished(task: Task) -> bool:
    return (task.block.resume if task.block else task.state) == "implement"
