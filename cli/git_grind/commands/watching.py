"""`git grind monitor` and `git grind log`."""

import gc
import os
import sys
from collections.abc import Iterable, Mapping, Sequence

import click

from git_grind import log_view, monitor_view
from git_grind.actions import id_parameters, one_id
from git_grind.opening import in_workspace, on_board
from git_grind.output import Command, options, show
from git_grind.terminal import Document
from gitstate.actions.workspace import Workspace
from gitstate.settings import duration
from gitstate.views import monitoring
from gitstate.views.repo_survey import every_workspace


def _seconds(ctx: click.Context, parameter: click.Parameter, value: str) -> float:
    try:
        return duration(value)
    except ValueError as error:
        raise click.BadParameter(f"expected {error}") from None


@click.command(cls=Command)
@click.option("--once", is_flag=True, help="Print it once, as it does when piped.")
@click.option(
    "--interval",
    default="2s",
    metavar="DURATION",
    callback=_seconds,
    help="How often ages and phases are redrawn. Default: 2s.",
)
@click.option("--all-repos", is_flag=True, help="Every registered repository.")
@click.option("--fetch", is_flag=True, help="Fetch a shared queue's state, now and every 20 seconds.")
def monitor(once: bool, interval: float, all_repos: bool, fetch: bool) -> None:
    """Watch every slot, the landing train and the queue.

    Other machines are shown as of the last fetch or sync. Ctrl-C ends it.
    """
    is_live = sys.stdout.isatty() and os.environ.get("TERM") != "dumb" and options["format"] == "text"

    def display(workspaces: Mapping[str, Workspace], problems: Sequence[str] = ()) -> None:
        def document(snapshots: Mapping[str, Document]) -> Document:
            if not all_repos:
                return snapshots[""]
            return {
                "repositories": [{"name": name} | x for name, x in snapshots.items()],
                "problems": problems,
            }

        documents = map(document, monitoring.snapshots(workspaces, interval, fetch=fetch))
        if is_live and not once:
            gc.enable()
            monitor_view.show_live(documents)
        else:
            show(next(documents), monitor_view.as_text, monitor_view.as_markdown)

    if all_repos:
        with every_workspace() as (workspaces, problems):
            display(workspaces, problems)
    else:
        in_workspace(lambda workspace: display({"": workspace}))


@click.command(cls=Command, params=id_parameters())
@click.option("--follow", "-f", is_flag=True, help="Keep printing: one task until it stops, or else all.")
def log(name: str | None, id: str | None, follow: bool) -> None:
    """Read what agents said and did in their sessions.

    Without an ID, it shows the task that was last worked in this clone.
    """
    from gitstate.views import session_log

    task = None if name is None and id is None else one_id(name, id)
    if follow and options["format"] == "json":
        raise click.UsageError("--json prints one document, so it cannot be used with --follow")

    if not follow:
        document = on_board(lambda workspace: session_log.session_log(workspace, task))
        show(document, log_view.as_text, log_view.as_markdown)
    elif task is None:
        in_workspace(lambda workspace: _stream(session_log.follow_all(workspace)))
    else:
        in_workspace(lambda workspace: _stream(session_log.follow_task(workspace, task)))


def _stream(pieces: Iterable[Document]) -> None:
    gc.enable()
    render, path = log_view.piece_as_markdown if options["format"] == "md" else log_view.piece_as_text, ""
    for piece in pieces:
        is_first = piece["path"] != path
        click.echo(("\n" if is_first and path else "") + render(piece, is_first=is_first))
        path = piece["path"]
