"""`git grind hooks`, and the hidden commands that the hook scripts call."""

import click

from git_grind.opening import in_workspace
from git_grind.output import Command, Group, show, warn
from gitstate.actions import hooks as git_hooks
from gitstate.model.text import safe


@click.group(cls=Group)
def hooks() -> None:
    """Install or remove the git hooks that record commits and merges at once."""


@hooks.command(cls=Command)
@click.option(
    "--force", is_flag=True, help="Also edit hooks that are tracked, or shared with other repositories."
)
def install(force: bool) -> None:
    """Install them beside the hooks that are already there."""
    _tell(in_workspace(lambda workspace: git_hooks.install(workspace, force=force)))


@hooks.command(cls=Command)
def uninstall() -> None:
    """Remove them, and put everything back as it was."""
    _tell(in_workspace(git_hooks.uninstall))


@hooks.command(hidden=True)
def follow() -> None:
    from gitstate.actions.hooks import following

    for news in in_workspace(following.follow):
        warn(f"git grind: {news}", "info")


@hooks.command("is-real-push", hidden=True)
@click.pass_context
def is_real_push(ctx: click.Context) -> None:
    from gitstate.actions.hooks import pushing

    ctx.exit(0 if pushing.is_real_push() else 1)


def _tell(lines: list[str]) -> None:
    show({"message": "\n".join(lines)}, lambda document: safe(document["message"]))
