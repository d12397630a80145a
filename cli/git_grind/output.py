"""Everything that is printed goes through here, so that nobody's text can command a terminal."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import click
import msgspec

from git_grind.terminal import Document, paint
from gitstate.model.text import safe

LEVELS = ("debug", "info", "warn", "error")

_COLOURS = {"debug": None, "info": None, "warn": "yellow", "error": "red"}
options = {"format": "text", "log_level": "info", "log_format": "text"}


def warn(text: str, level: str = "warn") -> None:
    if LEVELS.index(level) < LEVELS.index(options["log_level"]):
        return
    if options["log_format"] == "json":
        record = {
            "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            "level": level,
            "message": safe(text),
        }
        click.echo(msgspec.json.encode(record), err=True)
    else:
        label = {"warn": "warning: ", "error": "error: ", "debug": "debug: "}.get(level, "")
        click.echo(paint(label, _COLOURS[level], stream=sys.stderr) + safe(text), err=True)


def show(
    document: Document,
    as_text: Callable[[Document], str],
    as_markdown: Callable[[Document], str] | None = None,
    *,
    paged: bool = True,
) -> None:
    if options["format"] == "json":
        # ASCII only, so that it holds no control character and any path survives.
        import json

        click.echo(json.dumps(document, indent=2 if sys.stdout.isatty() else None, default=repr))
    elif options["format"] == "md":
        from git_grind.markdown import generic

        click.echo((as_markdown or generic)(document))
    elif paged and sys.stdout.isatty():
        from git_grind.pager import page

        page(as_text(document))
    else:
        click.echo(as_text(document))


def tasks_as_markdown(document: Document) -> str:
    from git_grind import markdown

    return markdown.task_list(document) if "tasks" in document else markdown.task(document)


def _choose(ctx: click.Context, parameter: click.Parameter, value: str | bool | None) -> None:
    if value and parameter.name in ("json", "md"):
        if options["format"] != "text":
            raise click.UsageError("--json and --md cannot be used together")
        options["format"] = str(parameter.name)
    elif value:
        options[str(parameter.name)] = str(value)


def _move(ctx: click.Context, parameter: click.Parameter, value: str | None) -> None:
    if value:
        enter(value)


def enter(folder: "str | os.PathLike[str]") -> None:
    """Goes to the repository that the command line names, and remembers where the line was typed."""
    options.setdefault("typed_in", os.getcwd())
    os.chdir(folder)


def full_name(word: str, names: Sequence[str]) -> str:
    """The name that a word is, or is the start of. Nothing if there are several."""
    matches = [name for name in names if word and name.startswith(word)]
    return word if word in names else matches[0] if len(matches) == 1 else ""


class Group(click.Group):
    """A click group whose commands may be shortened, and whose help has an example."""

    def full_name(self, ctx: click.Context, word: str) -> str:
        return full_name(word, self._offered(ctx))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = self.full_name(ctx, args[0]) or args[0]
        if command := self.get_command(ctx, name):
            return name, command, args[1:]
        if ctx.resilient_parsing:
            return None, None, args
        from difflib import get_close_matches

        names = self._offered(ctx)
        matches = [known for known in names if name and known.startswith(name)]
        guesses = matches or get_close_matches(name, names)
        hint = f" Did you mean {' or '.join(guesses)}?" if guesses else ""
        raise click.UsageError(f"{name!r} is {'ambiguous' if matches else 'not a command'}.{hint}", ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from git_grind.help_pages import write_examples

        write_examples(ctx, formatter)
        self.format_commands(ctx, formatter)

    def _offered(self, ctx: click.Context) -> list[str]:
        hidden = [name for name, command in self.commands.items() if command.hidden]
        return [name for name in self.list_commands(ctx) if name not in hidden]


class Command(click.Command):
    """A click command with the options that every command shares."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        shared: dict[str, Any] = {"expose_value": False, "callback": _choose}
        self.params += [
            click.Option(["--json"], is_flag=True, help="Print one JSON document.", **shared),
            click.Option(["--md"], is_flag=True, help="Print Markdown.", **shared),
            click.Option(["--log-level"], type=click.Choice(LEVELS), help="What goes to stderr.", **shared),
            click.Option(
                ["--log-format"], type=click.Choice(("text", "json")), help="How it goes there.", **shared
            ),
            click.Option(
                ["--git-dir"],
                type=click.Path(exists=True, file_okay=False),
                hidden=True,
                expose_value=False,
                callback=_move,
            ),
        ]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return self._parse_any_spelling(ctx, args)
        except click.UsageError as error:
            error.ctx = error.ctx or ctx  # So that the message can name the command's help.
            if advice := self._advice(error):
                raise click.UsageError(f"{error.message.rstrip('.')}. {advice}", ctx) from None
            raise

    def _parse_any_spelling(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))
        except (click.NoSuchOption, click.BadOptionUsage):  # Raised before any option has had its effect.
            from git_grind.help_pages import command_words
            from git_grind.other_tools import with_our_options

            ours = with_our_options(ctx, command_words(ctx), args)
        return super().parse_args(ctx, ours)

    def _advice(self, error: click.UsageError) -> str:
        """For the slips where click's own guess is poor, or where it has none."""
        flags = [
            flag for option in self.params if not getattr(option, "hidden", False) for flag in option.opts
        ]
        if isinstance(error, click.NoSuchOption):
            longer = [flag for flag in flags if flag.startswith(f"{error.option_name}-")]
            return f"Did you mean {' or '.join(longer)}?" if longer else ""
        if "--reason" in flags and "unexpected extra argument" in error.message:
            return "A reason goes in quotes after --reason."
        return ""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from git_grind.help_pages import write_examples, write_options

        write_examples(ctx, formatter)
        write_options(ctx, formatter)
