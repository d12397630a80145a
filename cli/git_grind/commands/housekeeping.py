"""`git grind workspace` and `cleanup`."""

import click

from git_grind.actions import action_command, id_parameters, one_id
from git_grind.opening import on_board
from git_grind.output import Command, Group, show
from git_grind.terminal import Document, line, paint
from gitstate.actions.catalog import ACTIONS
from gitstate.actions.upkeep import housekeeping

_dry_run = click.option("--dry-run", is_flag=True, help="Only say what would go.")
_FORCE_HELP = "Also delete uncommitted and unlanded work, for good."


@click.group(cls=Group)
def workspace() -> None:
    """See, make and remove the worktrees that tasks are worked in."""


@workspace.command("list", cls=Command)
def list_workspaces() -> None:
    """List the slots, the tasks' branches and their saved work."""
    show(on_board(housekeeping.list_workspaces), _workspaces)


workspace.add_command(action_command("prepare", ACTIONS["workspace prepare"]))


@workspace.command(cls=Command, params=id_parameters())
def status(name: str | None, id: str | None) -> None:
    """Show where a task's work is, and whether it could be removed."""
    document = on_board(lambda here: housekeeping.workspace_status(here, one_id(name, id)))
    show(document, _workspaces, lambda _: _as_markdown(document))


@workspace.command(cls=Command, params=id_parameters())
@_dry_run
@click.option("--force", "--force-dirty", is_flag=True, help=_FORCE_HELP)
@click.option("--force-active", "active", is_flag=True, help="For an open task: release it first.")
def clean(name: str | None, id: str | None, **flags: bool) -> int:
    """Remove one task's worktree, branch and saved work, once they have landed."""
    return _show_sweep(on_board(lambda here: housekeeping.clean_workspace(here, one_id(name, id), **flags)))


@click.command(cls=Command)
@_dry_run
@click.option("--force", is_flag=True, help=_FORCE_HELP)
@click.option(
    "--older-than",
    "days",
    default=30,
    type=click.IntRange(0, 10**6),
    metavar="DAYS",
    help="The age at which logs, backups and files set aside go. Default: 30.",
)
def cleanup(dry_run: bool, force: bool, days: int) -> int:
    """Remove idle worktrees and whatever finished tasks left behind."""
    return _show_sweep(
        on_board(lambda here: housekeeping.cleanup(here, dry_run=dry_run, force=force, days=days))
    )


def _show_sweep(document: Document) -> int:
    show(document, _sweep)
    return int(bool(document["failed"]))


def _sweep(document: Document) -> str:
    headings = {
        "removed": "Would remove" if document["dry_run"] else "Removed",
        "kept": "Kept",
        "failed": "Could not remove",
    }
    lines = []
    for key, heading in headings.items():
        if document[key]:
            lines += [paint(f"{heading}:", bold=True), *(f"  {_row(row)}" for row in document[key])]
    if any(row["status"] in ("dirty", "unmerged") for row in document["kept"]):
        lines.append("What is dirty or unmerged goes only with --force.")
    return "\n".join(lines) or "Nothing to remove."


def _workspaces(document: Document) -> str:
    return "\n".join(map(_row, document["workspaces"])) or "No worktree, branch or saved work."


def _as_markdown(document: Document) -> str:
    from git_grind.markdown import generic

    return generic({"id": document["task"]["id"], "workspaces": document["workspaces"]})


def _row(row: Document) -> str:
    what = f"{row['kind']} {row['name']}" + (f" of {row['task']}" if row["task"] else "")
    where = f" in {row['path']}" if row["path"] and row["kind"] in ("slot", "branch") else ""
    return f"{row['status']:10}{line(what + where)}: {line(row['detail'])}"
