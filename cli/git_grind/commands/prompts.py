"""Prompts for chats: installing, printing and overriding them."""

import os
from importlib.resources import files
from pathlib import Path

import click

from git_grind import rendering
from git_grind.inputs import read_given
from git_grind.opening import in_workspace
from git_grind.output import Command, show, warn
from git_grind.terminal import Document, line
from gitstate.actions import prompt_installing, prompts
from gitstate.actions.prompt_installing import CHAT_PREFIX, INSTALL_HINT, chat_names
from gitstate.agents.prompt import quoted, section
from gitstate.git.process import Git
from gitstate.model.text import safe


def skill_text() -> str:
    return files("git_grind").joinpath("SKILL.md").read_text("utf-8")


@click.command("install-prompts", cls=Command)
@click.option("--check", is_flag=True, help="Change nothing; exit 1 if any is missing or out of date.")
@click.option("--force", is_flag=True, help="Also replace files that you wrote or edited, keeping a copy.")
def install_prompts(check: bool, force: bool) -> int:
    """Give each installed coding agent the skill and the prompts for chats."""
    found = prompt_installing.install_prompts(os.environ, skill_text(), check=check, force=force)
    for item in found:
        if item.status == "own":
            warn(f"{item.path} is your own, and is left alone; replace it with --force")
        if item.backup:
            warn(f"your own {item.name} is kept as {item.backup}")
    rows = [{"name": x.name, "agents": x.agents, "path": str(x.path), "status": x.status} for x in found]
    show({"prompts": rows}, _installed)
    if due := sum(item.status in ("missing", "stale") for item in found):
        warn(f"{due} prompt(s) are missing or out of date; {INSTALL_HINT}", "error")
    return int(bool(due))


@click.command(cls=Command)
@click.argument("name", required=False)
@click.option("--arguments", default="", metavar="TEXT", help="Your request, to go at the end.")
def prompt(name: str | None, arguments: str) -> None:
    """Print a prompt as this repository has it, or list the prompts."""
    if name is None:
        names = {"chats": chat_names(), "sessions": prompts.session_names()}
        show(names, lambda _: "\n".join(f"For {use}: {', '.join(known)}" for use, known in names.items()))
        return
    full_name = prompts.full_name(name)
    if Git(Path.cwd(), os.environ).attempt("rev-parse", "--git-dir"):
        text = in_workspace(lambda workspace: prompts.prompt_text(workspace, full_name))
    else:
        text = prompts.prompt_text(None, full_name)
    if CHAT_PREFIX + full_name in chat_names():
        warn(f"This is the runner's prompt. For a chat: git grind prompt {CHAT_PREFIX}{full_name}", "info")
    text = "\n\n".join((text.rstrip(), section("The user's request", quoted(arguments)))).rstrip()
    show({"name": full_name, "prompt": text}, lambda _: safe(text), lambda _: safe(text))


@click.command("draft-prompt", cls=Command)
@click.argument("name")
@click.option("--from", "source", metavar="PATH|-", help="Start from this. Default: the built-in prompt.")
@click.option("--force", is_flag=True, help="Replace a draft that is there.")
def draft_prompt(name: str, source: str | None, force: bool) -> None:
    """Start this repository's own version of a prompt."""
    data = None if source is None else read_given(source)
    path = in_workspace(lambda workspace: prompts.draft_prompt(workspace, name, data, force=force))
    message = f"Wrote {path}\nIt applies once it is committed on the target branch."
    show({"path": str(path), "message": message}, rendering.message)


def _installed(document: Document) -> str:
    return "\n".join(
        f"{row['status']:10}{line(row['path'])} ({', '.join(row['agents'])})" for row in document["prompts"]
    )
