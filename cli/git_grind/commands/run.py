"""`git grind run`."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from git_grind import rendering
from git_grind.commands.operating import examine
from git_grind.issue_prompt import admit_issues
from git_grind.opening import T, in_workspace, on_board
from git_grind.other_tools import is_hours, is_repository
from git_grind.output import Command, enter, options, show, warn
from git_grind.progress import showing
from git_grind.running import as_flags, banner, setting_options, work
from git_grind.terminal import Document, line
from gitstate.actions.issues.exchange import fetch_for_a_trial
from gitstate.actions.lookup import find
from gitstate.actions.other_files import from_the_top, require_named_files
from gitstate.actions.settle import refresh
from gitstate.actions.tasks import unblock_task
from gitstate.actions.verdicts import order_rework
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError, UsageError
from gitstate.model.task import Task
from gitstate.model.text import safe
from gitstate.runner.configuring import read_config
from gitstate.runner.context import Run
from gitstate.runner.oversight.preview import preview
from gitstate.runner.oversight.status_file import report_refusal
from gitstate.runner.preflight import require_passing, sandbox_hints
from gitstate.runner.reclaiming import reclaim_checkout
from gitstate.runner.resuming import resumable
from gitstate.runner.setup_trial import require_setup
from gitstate.settings import SETTINGS

# Every setting is a flag. These are left out of the help, and listed by `git grind config`.
_SELDOM = """remote remote_prefix key_file heartbeat sync_interval git_sync_timeout max_instances plan_backend
    plan_model fix_backend fix_model human_spec_review snapshot_interval min_free_disk cool empty_queue_wait
    min_session max_fast max_zero_ship early_exit_on_stall backoff_base backoff_max net_wait net_max_wait
    net_check_url shutdown_grace status_file log task_token_budget net_retries net_retry_delay session_grace
    devin_path run_header"""


@click.command(
    cls=Command,
    params=setting_options(SETTINGS, _SELDOM.split()),
    epilog="More settings, each of which is a flag too: git grind config",
)
@click.argument("arguments", nargs=-1, metavar="[HOURS] [FOLDER] [TASK]...")
@click.option(
    "--resume", is_flag=True, help="Go on with an interrupted run: its settings, deadline and counters."
)
@click.option("--rework-restart", is_flag=True, help="Give the named tasks' stopped reviews fresh rounds.")
@click.option("--continue", "unblock", is_flag=True, help="Unblock the named tasks, whose cause is mended.")
@click.option("--pull-request/--no-pull-request", default=None, help="The same as --land pull-request.")
@click.option("--all", is_flag=True, hidden=True, expose_value=False)
@click.option("--detach", is_flag=True, help="Run in the background, and outlive the terminal.")
@click.option(
    "--asked-at", type=float, hidden=True
)  # So that a detached run reads --until as its parent did.
@click.option("--preflight", is_flag=True, help="Only make the checks of `git grind doctor`.")
@click.option("--dry-run", is_flag=True, help="Show the settings and the queue, and change nothing.")
def run(
    arguments: tuple[str, ...],
    resume: bool,
    rework_restart: bool,
    unblock: bool,
    pull_request: bool | None,
    detach: bool,
    asked_at: float | None,
    preflight: bool,
    dry_run: bool,
    **values: Any,
) -> int:
    """Work the queue, or the named tasks and issues.

    HOURS limits the run's time, and FOLDER is another repository to work in.
    """
    flags, names = as_flags(values), list(arguments)
    if folder := _repository_among(names):
        names.remove(folder)
        enter(folder)
    if pull_request:
        flags["land"] = "pull-request"
    elif pull_request is False and in_workspace(lambda here: here.settings.land, flags) == "pull-request":
        flags["land"] = "local"
    if values["queue"]:
        flags["queue"] = in_workspace(lambda here: ":".join(from_the_top(here, x) for x in values["queue"]))
    if hours := _hours(names, flags):
        names.remove(hours)
        flags["time_limit"] = f"{hours}h"
    if unblock and not names:
        raise UsageError("--continue needs the tasks to unblock: git grind run --continue ID")
    is_trial = preflight or dry_run

    def reporting_refusal(routine: Callable[[Workspace], T], workspace: Workspace) -> T:
        try:
            return routine(workspace)
        except GrindError:
            if not is_trial:
                report_refusal(workspace)
            raise

    earlier = (
        in_workspace(partial(reporting_refusal, partial(resumable, flags=flags)), flags) if resume else None
    )

    def prepare(workspace: Workspace) -> tuple[Run, list[Task]]:
        config = read_config(workspace)
        refresh(workspace)
        require_named_files(workspace)
        if is_trial:
            fetch_for_a_trial(workspace)
        admit_issues(workspace, names)
        named = [_named(workspace, name) for name in names]
        if earlier and named and {task.key for task in named} != set(earlier.tasks):
            raise GrindError(
                "those are not the tasks of the interrupted run; leave them out, or start afresh"
            )
        context = Run(workspace, config, asked_at)
        return context, [_saved(workspace, key) for key in earlier.tasks] if earlier else named

    def routine(workspace: Workspace) -> int:
        if not is_trial and (reclaimed := reclaim_checkout(workspace)):
            warn("; ".join(reclaimed))
            return in_workspace(routine, earlier.settings if earlier else flags)
        context, named = reporting_refusal(prepare, workspace)
        if preflight:
            return examine(context, verbose=True)
        if dry_run:
            show(preview(context, named), _preview)
            return 0
        for hint in sandbox_hints(context):
            warn(hint)
        if detach:
            return _detach(context, named)
        if rework_restart:
            named = [order_rework(workspace, task, restart=True) if task.block else task for task in named]
        if unblock:
            named = [
                unblock_task(workspace, task, "its cause is mended", int(bool(task.block.loop)))
                if task.block
                else task
                for task in named
            ]
        workspace.queue.specs.remember(keep_others=bool(workspace.leases.slots_here()))
        return work(context, named, earlier)

    return in_workspace(routine, earlier.settings if earlier else flags)


def _repository_among(names: list[str]) -> str:
    """A word that is the top of a repository names it, unless it is a task's id here."""
    folders = [name for name in names if is_repository(name) and not _is_an_id(name)]
    if len(folders) > 1:
        raise UsageError(f"a run works one repository. Start with: git grind run {shlex.quote(folders[0])}")
    return folders[0] if folders else ""


def _is_an_id(name: str) -> bool:
    try:
        return on_board(lambda here: any(card.task.id == name for card in here.store.board.named(name)))
    except GrindError:  # The command was typed outside any repository.
        return False


def _hours(names: list[str], flags: dict[str, str]) -> str:
    """A number is the time limit, unless it is a task's id."""
    numbers = [name for name in names if is_hours(name)]

    def first_without_task(workspace: Workspace) -> str:
        named = workspace.store.board.named
        return next((name for name in numbers if all(card.task.id != name for card in named(name))), "")

    return on_board(first_without_task, flags) if numbers else ""


def _named(workspace: Workspace, name: str) -> Task:
    if os.path.isdir(name) and not workspace.store.board.named(name):
        raise UsageError(f"{name} is neither a task nor the top of a repository; see: git grind list")
    return find(workspace, name).task


def _saved(workspace: Workspace, key: str) -> Task:
    """It may have been deleted since, which leaves it in the log alone."""
    return workspace.store.index.task(key) or find(workspace, key).task


def _detach(context: Run, named: list[Task]) -> int:
    with showing(context):
        require_passing(context)
        require_setup(context, named)
    path = context.workspace.folder / "logs" / "runs" / f"detached-{os.getpid()}.log"
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    asked_at = f"--asked-at={context.control.started}"
    words = (asked_at if word.partition("=")[0] == "--detach" else word for word in sys.argv[1:])
    argv = [sys.executable, "-P", "-X", "utf8", "-m", "git_grind", *words]
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as output:
        child = subprocess.Popen(
            argv,
            cwd=options.get("typed_in"),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    # Until it holds a slot it could miss a `stop`, or fail unseen.
    while child.poll() is None and not _holds_a_slot(context.workspace, child.pid):
        time.sleep(0.05)
    if child.returncode:
        said = path.read_text(errors="replace").strip()
        warn(
            said.rpartition("\nerror: ")[2].removeprefix("error: "), "error"
        )  # Its warnings are shown already.
        return child.returncode
    message = (
        f"Running as process {child.pid}. Output: {path}\nWatch it: git grind monitor\nEnd it: git grind stop"
    )
    show({"pid": child.pid, "output": str(path), "message": message}, rendering.message)
    return 0


def _holds_a_slot(workspace: Workspace, pid: int) -> bool:
    workspace.store.refresh()
    return any(lease.pid == pid for lease in workspace.leases.slots_here())


def _preview(document: Document) -> str:
    ready = [f"  {line(item['id'])}  {line(item['title'])}" for item in document["ready"]]
    lines = [
        banner(document["settings"]),
        "",
        f"Would work, in this order ({len(ready)}):" if ready else "No task is ready.",
        *ready,
    ]
    lines += ["", "Waiting:", *rendering.needs(document["waiting"])] if document["waiting"] else []
    return "\n".join((*lines, *(f"warning: {safe(text)}" for text in document["notices"])))
