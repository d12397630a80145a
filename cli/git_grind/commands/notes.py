"""`git grind note`."""

import sys
from typing import Any, get_args

import click

from git_grind import rendering
from git_grind.actions import id_parameters, one_id
from git_grind.inputs import read_given
from git_grind.opening import on_board
from git_grind.output import Command, Group, enter, show, tasks_as_markdown
from git_grind.terminal import Document, line
from gitstate.actions.planning import notes
from gitstate.actions.workspace import Workspace
from gitstate.settings import SETTINGS


def _enter_repo(ctx: click.Context, parameter: click.Parameter, name: str | None) -> None:
    if name is not None and not ctx.resilient_parsing:
        from gitstate.actions.repos import find_repo

        enter(find_repo(name))


class NoteCommand(Command):
    """A subcommand of `note`. Each takes `--repo`, to act on another repository."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        help = "Another registered repository."
        self.params.append(
            click.Option(["--repo"], metavar="REPO", expose_value=False, callback=_enter_repo, help=help)
        )


class TextCommand(NoteCommand):
    """A subcommand that takes free text. Once that has begun, words that look like options belong to it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = {
            flag: not option.is_flag
            for option in self.get_params(ctx)
            if isinstance(option, click.Option)
            for flag in option.opts
        }
        rest, flags, words = list(args), [], list[str]()
        id_to_come = "--id" in options
        while rest and rest[0] != "--":
            word = rest.pop(0)
            flag = word.partition("=")[0]
            if flag in options:
                flags += [word, rest.pop(0)] if options[flag] and flag == word and rest else [word]
                id_to_come = id_to_come and flag != "--id"
                continue
            words.append(word)
            if id_to_come:
                id_to_come = False
            elif len(word.split()) < 2 or (rest and rest[0].partition("=")[0] not in options):
                # Not one quoted argument, so only a last word can still choose the output.
                flags += [rest.pop()] if rest[-1:] in (["--json"], ["--md"]) else []
                words, rest = words + rest, []
        return super().parse_args(ctx, [*flags, "--", *words, *rest[1:]])


class Notes(Group):
    """The `note` group. Its `run` is made only on use, and `r` is short for it, as in tao."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, "run"]

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return _run_command() if name == "run" else self.commands.get(name)

    def full_name(self, ctx: click.Context, word: str) -> str:
        return "run" if word == "r" else super().full_name(ctx, word)


@click.group(cls=Notes)
def note() -> None:
    """Jot down ideas, which no runner takes until you say so."""


@note.command(cls=TextCommand)
@click.option("--tag", "tags", multiple=True, help="A tag. Repeatable.")
@click.argument("words", nargs=-1, metavar="[TEXT]...")
def create(tags: tuple[str, ...], words: tuple[str, ...]) -> None:
    """Write a note. With no text, it is read from standard input."""
    text = _text(words) or ""
    _show(on_board(lambda workspace: notes.create(workspace, text, tags)))


@note.command("list", cls=NoteCommand)
@click.option("--tag", "tags", multiple=True, help="Only notes with this tag. Repeatable.")
@click.option(
    "--status", "statuses", multiple=True, type=click.Choice(get_args(notes.Status)), help="Default: open."
)
@click.option("--all", "everything", is_flag=True, help="Notes of every status.")
@click.option("--limit", default=50, type=click.IntRange(0), metavar="N", help="Notes to show; 0 for all.")
def list_notes(
    tags: tuple[str, ...], statuses: tuple[notes.Status, ...], everything: bool, limit: int
) -> None:
    """List notes, newest first."""
    wanted = statuses or (get_args(notes.Status) if everything else ("open",))
    show(
        on_board(lambda workspace: notes.list_notes(workspace, wanted, tags, limit)),
        _list,
        tasks_as_markdown,
    )


@note.command("show", cls=NoteCommand, params=id_parameters())
def show_note(name: str | None, id: str | None) -> None:
    """Show a note in full."""
    document = on_board(lambda workspace: notes.show(workspace, one_id(name, id)))
    show(document, rendering.task_in_full, tasks_as_markdown)


@note.command(cls=TextCommand)
@click.option("--id", metavar="ID", help="The same as the first argument.")
@click.option("--tag", "tags", multiple=True, help="Replace the tags; an empty one clears them. Repeatable.")
@click.argument("words", nargs=-1, metavar="ID [TEXT]...")
def edit(id: str | None, tags: tuple[str, ...], words: tuple[str, ...]) -> None:
    """Replace a note's text or tags. With neither, the text is read from standard input."""
    name, words = (id, words) if id or not words else (words[0], words[1:])
    subject = one_id(name, None)
    text = _text(words) if words or not tags else None
    _show(on_board(lambda workspace: notes.edit(workspace, subject, text, tags)))


@note.command(cls=NoteCommand, params=id_parameters())
@click.option("--reason", default="", help="Why it is put away.")
def archive(name: str | None, id: str | None, reason: str) -> None:
    """Put a note away."""
    _show(on_board(lambda workspace: notes.archive(workspace, one_id(name, id), reason)))


@note.command(cls=NoteCommand, params=id_parameters())
def reopen(name: str | None, id: str | None) -> None:
    """Bring an archived note back."""
    _show(on_board(lambda workspace: notes.reopen(workspace, one_id(name, id))))


@note.command(cls=NoteCommand, params=id_parameters())
def plan(name: str | None, id: str | None) -> None:
    """Make a note a task, to be planned."""
    _show(on_board(lambda workspace: notes.promote(workspace, one_id(name, id))))


def _run_command() -> click.Command:
    from git_grind.commands.run import run  # The whole runner comes with it.
    from git_grind.running import as_flags
    from gitstate.runner.configuring import read_config

    def callback(name: str | None, id: str | None, **flags: Any) -> Any:
        action = notes.show if flags["dry_run"] else notes.promote

        def routine(workspace: Workspace) -> Document:
            read_config(workspace)  # A bad flag must not leave the note promoted.
            return action(workspace, one_id(name, id))

        settings = as_flags({key: value for key, value in flags.items() if key in SETTINGS})
        task_id = on_board(routine, settings)["task"]["id"]
        return click.get_current_context().invoke(run, arguments=(task_id,), **flags)

    options = [option for option in run.params if isinstance(option, click.Option) and option.expose_value]
    help = "Make a note a task, then plan and run it. Takes the options of git grind run."
    return NoteCommand("run", params=[*id_parameters(), *options], callback=callback, help=help)


def _text(words: tuple[str, ...]) -> str | None:
    if words or sys.stdin.isatty():
        return " ".join(words) if words else None
    from gitstate.actions.given_files import text_of

    return text_of(read_given("-"), "the note").removesuffix("\n") or None


def _show(document: Document) -> None:
    show(document, rendering.task, tasks_as_markdown)


def _list(document: Document) -> str:
    items = document["tasks"]
    id_width = max((len(item["task"]["id"]) for item in items), default=0)
    room = max(rendering.width() - id_width - 12, 20) if rendering.width() else 0
    lines = [
        f"{line(item['task']['id']):{id_width}}  {item['status']:8}  "
        + line(" ".join((item["task"]["title"], *(f"#{tag}" for tag in item["task"]["tags"]))), room)
        for item in items
    ]
    if more := document["total"] - len(items):
        lines.append(f"... and {more:,} more; see them with --limit 0")
    return "\n".join(lines) or "No notes."
