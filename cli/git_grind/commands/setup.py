"""Settings and help."""

import click

from git_grind.opening import in_workspace
from git_grind.output import Command, show, warn
from git_grind.terminal import Document, line
from gitstate.actions.workspace import Workspace
from gitstate.settings import SETTINGS


@click.command(cls=Command)
def config() -> None:
    """Show every setting, its value and where that comes from.

    Change one with git config, for example: git config grind.verifyCommand "make check"
    """

    def routine(workspace: Workspace) -> Document:
        settings = workspace.settings
        settings.freeze()
        for warning in settings.ignored():
            warn(warning)
        rows = {
            setting.key: {
                "value": setting.parse(written),
                "written": written,
                "source": source,
                "flag": setting.flag,
                "variable": setting.variable,
                "help": setting.help,
            }
            for setting in SETTINGS.values()
            for written, source in [settings.shown(setting)]
        }
        return {
            "settings": rows,
            "folder": str(workspace.folder),
            "allowed_signers": str(workspace.store.keyring.allowed_signers),
        }

    show(in_workspace(routine), _config)


def _config(document: Document) -> str:
    rows = [
        f"{key:34}{line(row['written']) or '-':12} ({row['source']})"
        for key, row in document["settings"].items()
    ]
    return "\n".join(
        (
            *rows,
            "",
            f"Worktrees and logs: {line(document['folder'])}",
            f"Trusted keys: {line(document['allowed_signers'])}",
        )
    )


@click.command(cls=Command)
@click.argument("words", nargs=-1, metavar="[COMMAND]")
@click.option("--all", "everything", is_flag=True, help="List every command, not only those of daily use.")
@click.pass_context
def help(ctx: click.Context, words: tuple[str, ...], everything: bool) -> None:
    """Show the commands, or one command's options."""
    ctx = ctx.find_root()
    for word in words:
        if not isinstance(ctx.command, click.Group):
            break
        name, command, _ = ctx.command.resolve_command(ctx, [word])
        assert command
        ctx = click.Context(command, ctx, name)
    text = ctx.get_help() if words or not everything else _every_command(ctx)
    show({"help": text}, lambda _: text, lambda _: text)


def _every_command(ctx: click.Context) -> str:
    from git_grind.group import PURPOSES
    from git_grind.help_pages import write_overview

    formatter = ctx.make_formatter()
    write_overview(ctx, formatter, PURPOSES)
    return formatter.getvalue().rstrip()
