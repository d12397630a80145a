"""Reading a command line in this process, without carrying it out."""

import shlex
from contextlib import suppress
from unittest.mock import patch

import click

from git_grind import actions, output
from git_grind.group import grind
from git_grind.help_pages import command_words


class _WouldRun(Exception):
    pass


def parse(line):
    """The command that the words after `git grind` name, with its values. Raises what a user would see."""
    seen = []

    def invoke(command, ctx):
        seen.append((command_words(ctx), dict(ctx.params), output.options["format"]))
        if command.callback and command.callback.__module__ == actions.__name__:
            with suppress(_WouldRun):  # These check their request before they open the repository.
                command.callback(**ctx.params)

    with (
        patch.object(click.Command, "invoke", invoke),
        patch.object(actions, "in_workspace", side_effect=_WouldRun),
        patch.dict(output.options),
    ):
        grind.main(shlex.split(line), "git grind", standalone_mode=False)
    return seen[-1]


def every_command(ctx=None):
    """A context for each command and group that a user is shown."""
    ctx = ctx or click.Context(grind, info_name="git grind", **grind.context_settings)
    for name in ctx.command.list_commands(ctx) if isinstance(ctx.command, click.Group) else ():
        below = click.Context(ctx.command.get_command(ctx, name), ctx, name)
        if not below.command.hidden:
            yield below
            yield from every_command(below)
