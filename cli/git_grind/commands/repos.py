"""`git grind repo`."""

from collections.abc import Callable

import click

from git_grind import rendering, tables
from git_grind.figures import money, open_count
from git_grind.markdown import fenced
from git_grind.opening import in_workspace
from git_grind.output import Command, Group, show
from git_grind.tables import Section
from git_grind.terminal import Document, line
from gitstate.actions import repos
from gitstate.views.repo_survey import describe

_NONE = "No repository is registered. git grind init and git grind run register the one they are in."


@click.group(cls=Group)
def repo() -> None:
    """The repositories that init and run have registered."""


@repo.command("list", cls=Command)
def list_repos() -> None:
    """List them, with their open and landed tasks."""
    show(_survey(), _as(tables.as_text), _as(tables.as_markdown))


@repo.command("show", cls=Command)
@click.argument("name", required=False, metavar="[REPO]")
def show_repo(name: str | None) -> None:
    """Show one, by name, id or path. Default: this one."""
    found = in_workspace(repos.as_registered) if name is None else repos.find_registered(name)
    show(describe(found), _details, lambda item: fenced(_details(item)))


@repo.command(cls=Command)
def doctor() -> int:
    """Check that each can still be used."""
    document = _survey()
    show(document, _health, lambda survey: fenced(_health(survey)))
    return int(any(item["problems"] for item in document["repositories"]))


@repo.command(cls=Command)
@click.argument("name", metavar="REPO")
def forget(name: str) -> None:
    """Take one off the list. Nothing in it is touched."""
    found = repos.find_registered(name)
    repos.forget(found)
    show({"id": found.id, "message": f"Forgot {found.path}."}, rendering.message)


def _survey() -> Document:
    return {"repositories": [describe(item) for item in repos.registered()]}


def _as(render: Callable[[list[Section]], str]) -> Callable[[Document], str]:
    def listing(document: Document) -> str:
        rows = [(item["name"], *_figures(item).values(), item["path"]) for item in document["repositories"]]
        columns = "NAME", ">RUNNING", ">NEED YOU", ">OPEN", ">LANDED", "~PATH"
        return render([Section("", "" if rows else _NONE, columns, rows)])

    return listing


def _figures(item: Document) -> dict[str, str]:
    names = "running", "need you", "open", "landed"
    if "counts" not in item:
        return dict.fromkeys(names, "?")
    counts = item["counts"]
    figures = item["running"], item["needs_you_total"], open_count(counts), counts.get("completed", 0)
    return {name: f"{figure:,}" for name, figure in zip(names, figures, strict=True)}


def _details(item: Document) -> str:
    rows = {name: item.get(name) for name in ("name", "id", "path", "target", "remote", "folder")}
    if "counts" in item:
        rows |= _figures(item) | {"cost": money(item["usage"]["cost_usd"])}
    return "\n".join((*(f"{name:10}{line(value)}" for name, value in rows.items() if value), *_remarks(item)))


def _health(document: Document) -> str:
    lines = []
    for item in document["repositories"]:
        lines.append(f"{'FAIL' if item['problems'] else 'ok':6}{line(item['name'])}  {line(item['path'])}")
        lines += [f"      {text}" for text in _remarks(item)]
    return "\n".join(lines) or _NONE


def _remarks(item: Document) -> list[str]:
    return [line(text) for text in (*item["problems"], *item["notices"])]
