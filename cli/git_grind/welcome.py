"""What `git grind` does with no command: it shows the status, or how to begin."""

import os
from pathlib import Path

import click

from git_grind.commands.status import status
from git_grind.opening import on_board
from gitstate.git.process import Git


def welcome(ctx: click.Context) -> None:
    is_in_repository = Git(Path.cwd(), os.environ).attempt("rev-parse", "--git-dir") is not None
    if is_in_repository and on_board(lambda x: any(x.store.board.counts().values()) or x.sources.notices()):
        ctx.invoke(status)
        return
    from git_grind.help_pages import write_beginning

    formatter = ctx.make_formatter()
    formatter.write_text(
        "There are no tasks here yet." if is_in_repository else "This is not a git repository."
    )
    write_beginning(formatter, "To begin" if is_in_repository else "To begin, in your project's folder")
    formatter.write_paragraph()
    formatter.write_text("For the commands: git grind -h")
    click.echo(formatter.getvalue(), nl=False)
