"""`git grind completion`."""

import click

from git_grind.output import Command, show
from git_grind.shells import SCRIPTS, candidates


@click.command(cls=Command)
@click.argument("shell", type=click.Choice(tuple(SCRIPTS)), metavar="SHELL")
@click.option("--word", "words", multiple=True, hidden=True)
def completion(shell: str, words: tuple[str, ...]) -> None:
    """Print the completion script for bash, zsh or fish.

    \b
    bash, in ~/.bashrc:                 eval "$(git grind completion bash)"
    zsh, in ~/.zshrc after compinit:    eval "$(git grind completion zsh)"
    fish, in config.fish:               git grind completion fish | source
    """
    if words:
        click.echo("".join(f"{answer}\n" for answer in candidates(shell, list(words))), nl=False)
    else:
        show({"shell": shell, "script": SCRIPTS[shell]}, lambda document: str(document["script"]))
