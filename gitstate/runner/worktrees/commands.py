"""Running a command in a slot: its sandbox, its variables, its time limit and its log."""

import itertools
import os
import time
from pathlib import Path

from gitstate.actions.credential_marks import record_marks
from gitstate.errors import Interrupted
from gitstate.model.task import Task
from gitstate.runner.worktrees.confined import ConfinedWorktree
from gitstate.runner.worktrees.failure_logs import read_failure
from gitstate.sandbox.policy import Access, Confinement
from gitstate.sandbox.process import run_process

_OVERTIME = 10
"""Seconds that a check gets once the run's time is up, so that finished work can still land."""
_log_numbers = itertools.count()


def execute(
    slot: ConfinedWorktree,
    argv: list[str],
    task: Task,
    purpose: str,
    stdin: bytes = b"",
    log: Path | None = None,
) -> tuple[float, str]:
    """Runs the project's own code, confined and with a time limit.

    Returns its seconds and, only if it failed, why.
    """
    log, own_limit = log or log_path(slot, task, purpose), slot.run.settings.verify_timeout
    limit = min(own_limit, max(slot.run.control.time_left(), _OVERTIME))
    slot.lend(is_setup=purpose == "setup")
    environ, confinement = confined(slot, Access(is_setup=purpose == "setup"))
    exit = run_process(
        argv,
        stdin=stdin,
        cwd=slot.path,
        env=environ | variables(slot, task),
        output=log,
        timeout=limit,
        stop=slot.run.control.stop,
        owner=slot.owner,
        confinement=confinement,
    )
    slot.run.tally.spend("setup" if purpose == "setup" else "checks", exit.seconds)
    if exit.ended == "stopped" or (exit.ended == "timeout" and limit < own_limit):
        raise Interrupted
    if exit.ended == "exited" and not exit.code:
        return exit.seconds, ""
    output = read_failure(log, slot.run.store.redact)
    how = f"Ended at its time limit of {limit:g} s." if exit.ended == "timeout" else f"Exit code {exit.code}."
    return exit.seconds, f"{output.rstrip()}\n{how}".strip()


def confined(
    slot: ConfinedWorktree, access: Access, *, read_only: bool = False
) -> tuple[dict[str, str], Confinement]:
    """The variables and the sandbox for a process here that needs `access` besides."""
    git, sandbox = slot.git_access(is_setup=access.is_setup), slot.run.config.sandbox
    own = Access(writable=(slot.temp,) if read_only else (slot.temp, slot.path), readable=(slot.folder,))
    environ = sandbox.environment(slot.environ, access, slot.temp) | dict(git.environ)
    return environ | {"GRIND_BASE": slot.base}, sandbox.confinement(own, git, access)


def variables(slot: ConfinedWorktree, task: Task) -> dict[str, str]:
    title = task.definition.title.replace("\0", "")[:4000]
    texts = {"GRIND_TASK": task.id, "GRIND_TITLE": title, "GRIND_SLICE": task.next_slice}
    # As UTF-8, since the locale's encoding may lack their letters.
    return {name: os.fsdecode(value.encode()) for name, value in texts.items()} | {
        "GRIND_MODEL": slot.run.settings.model
    }


def log_path(slot: ConfinedWorktree, task: Task, purpose: str) -> Path:
    """A name for a new transcript, which the board will know how to redact."""
    record_marks(slot.run.workspace)
    name = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{next(_log_numbers):06}-{purpose}.log"
    return slot.logs(task) / name
