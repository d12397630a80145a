"""Leading an agent that git grind did not start: as MCP tools, or by a skill."""

import click

from git_grind.commands.prompts import skill_text
from git_grind.output import Command, show


@click.command(cls=Command)
@click.option("--relay-human", is_flag=True, help="Also serve the tools that speak for a person.")
def mcp(relay_human: bool) -> None:
    """Serve the task commands as MCP tools, over stdio."""
    from git_grind.mcp import serve

    serve(relay_human=relay_human)


@click.command(cls=Command)
def skill() -> None:
    """Print a SKILL.md that teaches a coding agent these commands."""
    text = skill_text()
    show({"skill": text}, lambda _: text.rstrip(), lambda _: text.rstrip())
