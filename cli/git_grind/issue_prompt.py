"""Showing a person an outsider's issue, before it becomes a prompt."""

import sys

import click

from git_grind.terminal import line
from gitstate.actions.issues.naming import Unvouched, admit
from gitstate.actions.workspace import Workspace
from gitstate.model.text import safe


def admit_issues(workspace: Workspace, names: list[str]) -> None:
    """Fetches the issues among these names that are not tasks yet."""
    is_attended = sys.stdin.isatty() and sys.stderr.isatty()
    for name in names:
        admit(workspace, name, _confirm if is_attended else None)


def _confirm(issue: Unvouched) -> bool:
    authors = line(", ".join(issue.authors))
    text = "\n".join(f"  | {row}" for row in safe(f"{issue.title}\n\n{issue.body}").strip().splitlines())
    click.echo(
        f"{line(issue.url)} was written or edited by {authors}, without write access:\n{text}", err=True
    )
    return click.confirm("Give this text to an agent with a shell?", err=True)
