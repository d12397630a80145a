"""`git grind report` and `git grind insights`."""

from pathlib import Path

import click

from git_grind import insights_view, rendering, report_view
from git_grind.actions import id_parameters, one_id
from git_grind.opening import on_board
from git_grind.output import Command, show, warn
from git_grind.terminal import Document
from gitstate.actions.lookup import find
from gitstate.actions.workspace import Workspace
from gitstate.views import insights as measuring
from gitstate.views import shareable_report
from gitstate.views.repo_survey import every_workspace


@click.command(cls=Command, params=id_parameters())
@click.option("--output", "-o", default="-", type=click.Path(), help="File to write. Default: -, for stdout.")
@click.option("--planning-only", is_flag=True, help="Leave out everything about the work and its outcome.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
def report(name: str | None, id: str | None, output: str, planning_only: bool, force: bool) -> None:
    """Write a task's record as Markdown that is fit to share.

    Credentials, email addresses and phone numbers are redacted and counted. Read it before you send it.
    """
    task_name = one_id(name, id)

    def routine(workspace: Workspace) -> Document:
        task = find(workspace, task_name).task
        document = shareable_report.report(workspace, task, planning_only=planning_only)
        shareable_report.refuse_secrets(workspace, report_view.as_markdown(document))
        return document

    document = on_board(routine)
    if output == "-":
        return show(document, report_view.as_markdown, report_view.as_markdown)
    shareable_report.save(Path(output), report_view.as_markdown(document), force=force)
    message = (
        f"Wrote {output}, with {sum(document['redactions'].values())} redaction(s). Read it before sharing."
    )
    return show(document | {"path": output, "message": message}, rendering.message, rendering.message)


@click.command(cls=Command)
@click.option("--digest", is_flag=True, help="Compact Markdown, at most 4,096 bytes, to give to an agent.")
@click.option("--all-repos", is_flag=True, help="Every registered repository.")
def insights(digest: bool, all_repos: bool) -> None:
    """Ship rate, cost per landed task, and what goes wrong most."""

    if all_repos:
        with every_workspace() as (workspaces, problems):
            document = measuring.insights(workspaces) | {"problems": problems}
    else:
        document = on_board(lambda workspace: measuring.insights({workspace.folder.name: workspace}))
    for problem in document.get("problems", ()):
        warn(problem)
    if digest:
        show(document, insights_view.digest, insights_view.digest)
    else:
        show(document, insights_view.as_text, insights_view.as_markdown)
