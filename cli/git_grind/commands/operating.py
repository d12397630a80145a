"""Checking and steering runs."""

from typing import Any

import click

from git_grind.opening import in_workspace
from git_grind.output import Command, show
from git_grind.running import AGENT_SETTINGS, as_flags, setting_options, stop_on_signals
from git_grind.terminal import Document, line, paint
from gitstate.actions.catalog import ACTIONS
from gitstate.actions.steering import Steer
from gitstate.model.text import safe
from gitstate.runner.configuring import read_config
from gitstate.runner.context import Run
from gitstate.runner.preflight import Check, checks

_ALWAYS_SHOWN = "backend", "sandbox", "budget"
_DOCTORS_SETTINGS = """land target budget token_budget sandbox allow_write allow_read allow_env allow_docker
    go_without"""
_COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}


@click.command(cls=Command, params=setting_options((*AGENT_SETTINGS, *_DOCTORS_SETTINGS.split())))
@click.option("-v", "--verbose", is_flag=True, help="Show the checks that pass too.")
def doctor(verbose: bool, **values: Any) -> int:
    """Make the checks that a run starts with, and try the model."""
    return in_workspace(
        lambda workspace: examine(Run(workspace, read_config(workspace)), verbose), as_flags(values)
    )


def examine(run: Run, verbose: bool) -> int:
    stop_on_signals(run)
    results = list(checks(run, thorough=True))
    is_fine = all(check.result != "fail" for check in results)

    def text(document: Document) -> str:
        shown = (check for check in results if verbose or check.result != "ok" or check.name in _ALWAYS_SHOWN)
        lines = map(_shown, shown)
        return "\n".join((*lines, "Ready to run." if is_fine else "Not ready to run."))

    show({"ok": is_fine, "checks": [check._asdict() for check in results]}, text)
    return 0 if is_fine else 1


def _shown(check: Check) -> str:
    """Whole, since it may end in a command to copy."""
    detail = safe(check.detail).replace("\n", "\n" + " " * 16)
    return f"{paint(f'{check.result:4}', _COLOURS[check.result])}  {check.name + ':':9} {detail}"


@click.command(cls=Command)
@click.option("--prompt", metavar="TEXT", help="Add this to each later session's prompt.")
@click.option("--model", metavar="MODEL", help="Use this model for later sessions.")
@click.option("--pause/--continue", "paused", default=None, help="Start no session until told to continue.")
@click.option("--clear", is_flag=True, help="Drop all steering.")
def steer(prompt: str | None, model: str | None, paused: bool | None, clear: bool) -> None:
    """Change the course of runs, on every machine, until cleared."""
    request = Steer(prompt=prompt, model=model, paused=paused, clear=clear)
    in_force = in_workspace(lambda workspace: ACTIONS["steer"].perform(workspace, request))
    lines = [f"{name}: {line(value)}" for name, value in in_force.items() if value]
    show(in_force, lambda _: "\n".join(lines) or "Runs are not steered.")
