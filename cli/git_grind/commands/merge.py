"""`git grind merge`."""

from dataclasses import replace
from typing import Any

import click

from git_grind.actions import id_parameters, one_id
from git_grind.commands.gates import VERIFYING_SETTINGS, on_its_target, show_task
from git_grind.opening import in_workspace, on_board
from git_grind.output import Command, show
from git_grind.running import AGENT_SETTINGS, as_flags, setting_options, work
from git_grind.terminal import Document, line
from gitstate.actions.gone import is_gone
from gitstate.actions.reports import followed_task
from gitstate.actions.seen import require_task
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.runner.configuring import read_config
from gitstate.runner.context import Run
from gitstate.runner.landing import merging


@click.command(
    cls=Command,
    params=[
        *id_parameters(),
        *setting_options(
            (*VERIFYING_SETTINGS, "verify", "squash", "review", "land", "target", *AGENT_SETTINGS)
        ),
    ],
)
@click.option(
    "--all", "everything", is_flag=True, help="Every task that is ready, verified and reviewed together."
)
@click.option("--dry-run", is_flag=True, help="Only show what would be merged, in order.")
@click.option("--record-only", is_flag=True, help="Record a merge that was made some other way.")
@click.option("--force", is_flag=True, help="Go round closed gates; the note says which.")
@click.option("--seen", default="", hidden=True)  # What the board showed of the task.
def merge(
    name: str | None,
    id: str | None,
    everything: bool,
    dry_run: bool,
    record_only: bool,
    force: bool,
    seen: str,
    **values: Any,
) -> int:
    """Land a finished task, or all of them."""
    if everything and (name or id or force or record_only or False in (values["squash"], values["verify"])):
        raise click.UsageError(
            "--all takes no task, and none of --force, --record-only, --no-squash and --no-verify"
        )
    name = "" if everything else one_id(name, id)

    def routine(workspace: Workspace) -> int:
        with workspace.store.locked():
            tasks = merging.mergeable(workspace) if everything else [followed_task(workspace, name)]
            if seen:
                require_task(workspace, name, seen)
        if not (everything or record_only) and is_gone(workspace, tasks[0]):
            tasks = [merging.unland(workspace, tasks[0], force=force, dry_run=dry_run)]
        if not everything and (tasks[0].state == "completed" or (record_only and not dry_run)):
            task = tasks[0] if tasks[0].landing else merging.record_only(workspace, tasks[0], force=force)
            show_task(workspace, task)
            return 0
        for task in tasks:
            merging.check_mergeable(workspace, task, force=force, among=tasks)
        if dry_run or not tasks:
            order = [{"id": task.id, "title": task.definition.title} for task in tasks]
            others = workspace.store.board.counts().get("merge", 0) - len(tasks) if everything else 0
            show({"order": order, "left_out": others}, _order)
            return 0
        if not (values["target"] or workspace.repository.tip(workspace.target)):
            raise GrindError(f"its target, {workspace.target}, is gone; name another with --target BRANCH")
        config = replace(
            read_config(workspace, merging.recorded_check(workspace, tasks)),
            is_merge=True,
            force=force,
            reviews_batches=workspace.settings.review,
            reviews_each=bool(values["review"]) and not everything,
        )
        tasks = [merging.overrule(workspace, task) for task in tasks]
        code = work(Run(workspace, config), merging.give_to_runner(workspace, tasks))
        unlanded = (workspace.store.task(task.key) for task in tasks)
        return code or int(any(task.is_open and not task.awaits_pull_request() for task in unlanded))

    return on_board(routine, landing_flags(as_flags(values) if everything else on_its_target(name, values)))


def landing_flags(given: dict[str, str]) -> dict[str, str]:
    """The flags for a run that a person starts in order to land something now."""
    flags = given | {"jobs": "1", "commit_policy": "slice", "execution_mode": "isolated"}
    if in_workspace(lambda workspace: workspace.settings.land, flags) == "none":
        flags["land"] = "local"
    return flags


def _order(document: Document) -> str:
    lines = [f"  {line(item['id'])}  {line(item['title'])}" for item in document["order"]]
    heading = "Would merge, in this order:" if lines else "No task is ready to merge."
    others = (
        f"{document['left_out']} more are for another branch, in another clone or held. "
        "Merge them by id: git grind list --state merge"
    )
    return "\n".join((heading, *lines, *([others] if document["left_out"] else [])))
