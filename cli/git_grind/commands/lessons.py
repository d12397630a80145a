"""`git grind lessons`."""

import click

from git_grind.opening import on_board
from git_grind.output import Command, show
from git_grind.terminal import Document, line, paint
from gitstate.actions.lessons import forget_lesson, list_lessons


@click.command(cls=Command)
@click.argument("verb", required=False, type=click.Choice(["forget"]), metavar="[forget ID]")
@click.argument("id", required=False, metavar="")
@click.option("--all", "with_lapsed", is_flag=True, help="Also list those whose file has changed.")
def lessons(verb: str | None, id: str | None, with_lapsed: bool) -> None:
    """List the facts that landed tasks left for later sessions, or forget one."""
    if not verb:
        show(on_board(lambda workspace: list_lessons(workspace, with_lapsed=with_lapsed)), _listing)
    elif id:
        show(on_board(lambda workspace: forget_lesson(workspace, id)), _forgotten)
    else:
        raise click.UsageError("name the lesson: git grind lessons forget ID")


def _listing(document: Document) -> str:
    lines = []
    for item in document["lessons"]:
        remark = f"from {line(item['task'])}" + (", lapsed" if item["lapsed"] else "")
        lines += [
            f"{paint(item['id'], bold=True)}  {line(item['file'])} ({remark})",
            f"  {line(item['text'])}",
        ]
    lines = lines or ["No lessons to list."]
    if document["lapsed"] and not any(item["lapsed"] for item in document["lessons"]):
        lines.append(f"{document['lapsed']:,} lapsed when their files changed; see them with --all")
    return "\n".join(lines)


def _forgotten(document: Document) -> str:
    return f"Forgot {document['forgotten']['id']}: {line(document['forgotten']['text'])}"
