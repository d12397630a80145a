"""`git grind queue`."""

import click

from git_grind import rendering
from git_grind.opening import on_board
from git_grind.output import Command, Group, show, tasks_as_markdown
from git_grind.terminal import Document, line, paint
from gitstate.actions import holds

_MOST_SHOWN = 50
_names = click.argument("names", nargs=-1, metavar="ID...")
_ids = click.option("--id", "ids", multiple=True, metavar="ID", help="The same as the argument.")


@click.group(cls=Group)
def queue() -> None:
    """Hold tasks back from runners, or let them go again."""


@queue.command(cls=Command)
@_names
@_ids
@click.option("--ready", is_flag=True, help="Queue a note as it is, with no plan.")
def add(names: tuple[str, ...], ids: tuple[str, ...], ready: bool) -> None:
    """Let runners take tasks that were stopped."""
    named = _some(names + ids)
    _show(on_board(lambda workspace: holds.queue_add(workspace, named, ready=ready)))


@queue.command(cls=Command)
@_names
@_ids
def stop(names: tuple[str, ...], ids: tuple[str, ...]) -> None:
    """Keep runners from taking tasks."""
    named = _some(names + ids)
    _show(on_board(lambda workspace: holds.queue_stop(workspace, named)))


@queue.command(cls=Command)
@click.option("--all", "everything", is_flag=True, help="Every task, also those finished over an hour ago.")
def status(everything: bool) -> None:
    """Show what is running, queued and waiting."""
    document = on_board(lambda workspace: holds.queue_status(workspace, everything=everything))
    show(document, lambda _: _groups(document, None if everything else _MOST_SHOWN))


def _some(names: tuple[str, ...]) -> tuple[str, ...]:
    if not names:
        raise click.UsageError("name at least one task")
    return names


def _show(envelopes: list[Document]) -> None:
    if len(envelopes) == 1:
        show(envelopes[0], rendering.task, tasks_as_markdown)
    else:
        listing = {"tasks": envelopes, "total": len(envelopes), "limit": 0, "offset": 0}
        show(listing, rendering.task_list, tasks_as_markdown)


def _groups(document: Document, most: int | None) -> str:
    lines, room = [], max(rendering.width() - 2, 0)
    for group, rows in document.items():
        lines += [paint(f"{group.capitalize()}: {len(rows):,}", bold=True)] if rows else []
        for row in rows[:most]:
            reason = f" ({row['reason']})" if row["reason"] else ""
            lines.append("  " + line(f"{row['id']} [{row['state']}] {row['title']}{reason}", room))
        lines += ["  ... see the rest with --all"] if len(rows) > len(rows[:most]) else []
    return "\n".join(lines) or "The queue is empty."
