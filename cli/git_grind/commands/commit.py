"""`git grind commit`."""

from pathlib import Path

import click

from git_grind import markdown
from git_grind.inputs import read_given
from git_grind.opening import in_workspace
from git_grind.output import Command, show, warn
from git_grind.terminal import Document, line
from gitstate.actions import standalone_commit
from gitstate.actions.workspace import Workspace
from gitstate.model.text import safe
from gitstate.toolchains import Folder
from gitstate.toolchains.commit_style import enforces_conventional_commits


@click.command(cls=Command)
@click.option("--context", is_flag=True, help="Show what would be committed, and change nothing.")
@click.option("--proposal-file", metavar="PATH|-", help="JSON with type, scope, summary, what and why.")
@click.option("-m", "--message", help="The whole message.")
def commit(context: bool, proposal_file: str | None, message: str | None) -> None:
    """Commit every change in the working copy but credentials and caches."""
    if context + (proposal_file is not None) + (message is not None) != 1:
        raise click.UsageError("give one of --context, --proposal-file and --message")
    data = None if proposal_file is None else read_given(proposal_file)

    def routine(workspace: Workspace) -> Document:
        conventional = _is_conventional(workspace)
        if data is not None:
            text = standalone_commit.proposed_message(workspace, data, conventional=conventional)
            return standalone_commit.commit_here(workspace, text, Path(str(proposal_file)))
        if message is not None:
            text = standalone_commit.checked_message(message, conventional=conventional)
            return standalone_commit.commit_here(workspace, text)
        return standalone_commit.commit_context(workspace, conventional=conventional)

    document = in_workspace(routine)
    if context:
        show(document, _context, _context_as_markdown)
        return
    for path in document["left_out"]:
        warn(f"left out: {path}")
    show(
        document, lambda made: line(f"Committed {made['commit'][:12]} on {made['branch']}: {made['subject']}")
    )


def _is_conventional(workspace: Workspace) -> bool:
    style = workspace.settings.commit_style
    if style == "auto":
        return enforces_conventional_commits(Folder(standalone_commit.own_worktree(workspace).path))
    return style == "conventional"


def _context(document: Document) -> str:
    lines = [f"Branch: {line(document['branch'] or 'none')}", f"Style: {document['style']}"]
    for heading, key in (
        ("Files", "files"),
        ("Left out", "left_out"),
        ("Recent subjects", "recent_subjects"),
    ):
        lines += [
            f"{heading}:" + ("" if document[key] else " none"),
            *(f"  {line(item)}" for item in document[key]),
        ]
    return "\n".join((*lines, "", safe(document["diff"]))).rstrip()


def _context_as_markdown(document: Document) -> str:
    facts = {name: value for name, value in document.items() if name != "diff"}
    return f"{markdown.generic(facts)}\n\n{markdown.fenced(document['diff'])}"
