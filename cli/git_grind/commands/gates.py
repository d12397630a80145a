"""The gates, called by hand."""

from typing import Any

import click

from git_grind import rendering
from git_grind.actions import id_parameters, one_id
from git_grind.opening import on_board
from git_grind.output import Command, show, tasks_as_markdown
from git_grind.running import AGENT_SETTINGS, as_flags, one_step, setting_options, work
from gitstate.actions.envelope import current
from gitstate.actions.lookup import find
from gitstate.actions.reports import followed_task
from gitstate.actions.verdicts import order_rework
from gitstate.actions.workspace import Workspace
from gitstate.model.guidance import objections
from gitstate.model.task import Task
from gitstate.runner.configuring import read_config
from gitstate.runner.context import Run
from gitstate.runner.inspection import review_now, verify_now
from gitstate.runner.landing import merging

VERIFYING_SETTINGS = ("verify_command", "verify_timeout", "setup")


def on_its_target(name: str, values: dict[str, Any]) -> dict[str, str]:
    """The flags for a runner whose gates come from the task's own target, whatever is checked out."""
    flags = as_flags(values)
    if "target" not in flags:
        flags["target"] = on_board(lambda workspace: workspace.target_of(find(workspace, name).task))
    return flags


def show_task(workspace: Workspace, task: Task, preface: str = "") -> None:
    show(current(workspace, task, preface), rendering.task, tasks_as_markdown)


@click.command(cls=Command, params=[*id_parameters(), *setting_options(VERIFYING_SETTINGS)])
def verify(name: str | None, id: str | None, **values: Any) -> int:
    """Run the verify command on a task's work, and record the result."""
    name = one_id(name, id)

    def routine(workspace: Workspace) -> int:
        with one_step(workspace) as run:
            task, result = verify_now(run, followed_task(workspace, name))
        show_task(workspace, task, f"{'Passed' if result.passed else 'Failed'}: {result.command}")
        return 0 if result.passed else 1

    return on_board(routine, on_its_target(name, values))


@click.command(cls=Command, params=[*id_parameters(), *setting_options(AGENT_SETTINGS)])
@click.option("--run", "afresh", is_flag=True, help="Have an agent review the change now.")
def review(name: str | None, id: str | None, afresh: bool, **values: Any) -> None:
    """Show a task's reviews, or get a new one."""
    name = one_id(name, id)

    def routine(workspace: Workspace) -> None:
        if afresh:
            with one_step(workspace) as run:
                task = review_now(run, followed_task(workspace, name))
        else:
            task = find(workspace, name).task
        show_task(workspace, task, _reviews(task))

    on_board(routine, on_its_target(name, values))


def _reviews(task: Task) -> str:
    lines = []
    for review in task.reviews.values():
        is_stale = not task.change or review.change != task.change.id
        verdict = "Approved" if review.approved else "Changes requested"
        if is_stale:
            verdict += " (of an earlier change)"
        lines.append(f"{verdict} by {review.reviewer} {review.name}\n{objections(review)}".rstrip())
    return "\n".join(lines) or "Its change has not been reviewed."


@click.command(
    cls=Command,
    params=[
        *id_parameters(),
        *setting_options((*AGENT_SETTINGS, *VERIFYING_SETTINGS, "review", "land", "max_rework_attempts")),
    ],
)
@click.option("--run", "at_once", is_flag=True, help="Work the task now.")
@click.option(
    "--rework-restart", "--force", "restart", is_flag=True, help="Give a stopped review fresh rounds."
)
@click.option("--from-pr", is_flag=True, help="Take the findings from its pull request's unresolved threads.")
@click.option(
    "--from-authors",
    type=click.Choice(("owner", "writers", "all")),
    default="writers",
    help="Whose threads count: yours, those of anyone with write access (the default), or everyone's.",
)
@click.option("--dry-run", is_flag=True, help="With --from-pr: sort the threads, and change nothing.")
def rework(
    name: str | None,
    id: str | None,
    at_once: bool,
    restart: bool,
    from_pr: bool,
    from_authors: str,
    dry_run: bool,
    **values: Any,
) -> int:
    """Have what a review or check found fixed."""
    name = one_id(name, id)
    if dry_run and not from_pr:
        raise click.UsageError("--dry-run goes with --from-pr")

    def routine(workspace: Workspace) -> int:
        task, preface = followed_task(workspace, name), ""
        if from_pr:
            from gitstate.runner.pull_requests.rework import rework_from_threads

            with one_step(workspace) as run:
                task, preface = rework_from_threads(run, task, from_authors, dry_run=dry_run)
        else:
            task = order_rework(workspace, task, restart=restart)
        if at_once and not (dry_run or task.awaits_pull_request()):
            return work(Run(workspace, read_config(workspace)), merging.give_to_runner(workspace, [task]))
        show_task(workspace, task, preface)
        return 0

    values["land"] = values["land"] or ("pull-request" if from_pr else None)
    return on_board(routine, on_its_target(name, values))
