"""`git grind run`."""

import gc
import re
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import click

from git_grind import rendering
from git_grind.opening import in_workspace
from git_grind.output import Command, Document, line, paint, safe, show, warn
from git_grind.progress import showing
from gitstate.actions.lookup import find
from gitstate.actions.queries import notices
from gitstate.actions.workspace import Workspace
from gitstate.model.task import Task
from gitstate.model.usage import Usage
from gitstate.runner.context import Ending, Run
from gitstate.runner.loop import grind
from gitstate.runner.preview import banner, preview
from gitstate.runner.summary import summarise
from gitstate.runner.terms import settle_terms, starting_point
from gitstate.settings import SETTINGS, count, switch


def setting_options(names: Iterable[str]) -> list[click.Parameter]:
    options: list[click.Parameter] = []
    for setting in (SETTINGS[name] for name in names):
        if setting.parse is switch:
            options.append(
                click.Option([f"{setting.flag}/--no-{setting.flag[2:]}"], default=None, help=setting.help)
            )
            continue
        flags = ["-j", setting.flag] if setting.name == "jobs" else [setting.flag]
        metavar = "N" if setting.parse is count else setting.parse.__name__
        default = f" Default: {setting.default}." if setting.default not in ("", "0") else ""
        options.append(
            click.Option(
                flags,
                metavar=metavar.upper() if "|" not in metavar else metavar,
                multiple=setting.name == "tag",
                help=setting.help + default,
            )
        )
    return options


def as_flags(values: dict[str, Any]) -> dict[str, str]:
    given = {name: value for name, value in values.items() if value not in (None, ())}
    return {
        name: ",".join(value) if isinstance(value, tuple) else str(value) for name, value in given.items()
    }


@click.command(cls=Command, params=setting_options(SETTINGS))
@click.argument("arguments", nargs=-1, metavar="[HOURS] [TASK]...")
@click.option("--dry-run", is_flag=True, help="Show the settings and the queue, and change nothing.")
def run(arguments: tuple[str, ...], dry_run: bool, **values: Any) -> int:
    """Work the queue, or the named tasks."""
    flags, names = as_flags(values), list(arguments)
    if names and re.fullmatch(r"\d+(\.\d*)?|\.\d+", names[0]):
        flags["time_limit"] = f"{names.pop(0)}h"

    def routine(workspace: Workspace) -> int:
        start = starting_point(workspace)
        workspace.refresh()
        named = [find(workspace, name).task for name in names]
        context = Run(workspace, settle_terms(workspace, start), [])
        if dry_run:
            show(preview(context, named, start), _preview)
            return 0
        return work(context, named, start)

    return in_workspace(routine, flags)


def work(context: Run, named: list[Task], start: str) -> int:
    gc.enable()
    warn(_banner(banner(context, start)), "info")
    known = notices(context.workspace)
    for warning in (*context.terms.warnings, *known):
        warn(warning)
    with stopping_on_signals(context), showing(context):
        grind(context, named, start)
    summary = summarise(context, named)
    for notice in summary["notices"]:
        if notice not in known:
            warn(notice)
    show(summary, _summary)
    return int(summary["exit_code"])


@contextmanager
def stopping_on_signals(context: Run) -> Iterator[None]:
    def handle(number: int, frame: object) -> None:
        ending = Ending(
            "interrupted",
            f"Stopped by {signal.Signals(number).name}. Unfinished work is saved.",
            128 + number,
        )
        context.ending = ending
        context.stop.set()
        threading.Thread(target=context.end, args=(ending,)).start()  # Waking the slots takes a lock.

    # One that is ignored stays so, as under nohup.
    numbers = [
        signal.SIGINT,
        signal.SIGTERM,
        *([] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]),
    ]
    for number in numbers:
        signal.signal(number, handle)
    yield


def _banner(facts: dict[str, str]) -> str:
    return "\n".join(("git grind", *(f"  {name:8}{line(value, 300)}" for name, value in facts.items())))


def _preview(document: Document) -> str:
    ready = [f"  {line(item['id'])}  {line(item['title'])}" for item in document["ready"]]
    lines = [
        _banner(document["settings"]),
        "",
        f"Would work, in this order ({len(ready)}):" if ready else "No task is ready.",
        *ready,
    ]
    lines += ["", "Waiting:", *rendering.needs(document["waiting"])] if document["waiting"] else []
    return "\n".join((*lines, *(f"warning: {safe(text)}" for text in document["notices"])))


def _summary(summary: Document) -> str:
    landed, waiting = summary["landed"], summary["waiting"]
    lines = ["", paint(safe(summary["message"]), "red" if summary["exit_code"] == 1 else None, bold=True)]
    lines.append(f"Landed on {line(summary['target'])}: {len(landed)}")
    lines += [
        f"  {paint(item['commit'][:7], 'green')} {line(item['title'], max(rendering.width() - 10, 0))}"
        for item in islice(landed, 40)
    ]
    lines += [f"  ... and {len(landed) - 40} more"] * (len(landed) > 40)
    if waiting:
        blocked = sum(item["state"] == "blocked" for item in waiting)
        lines += [f"Blocked: {blocked}; waiting: {len(waiting) - blocked}", *rendering.needs(waiting)]
    lines.append(
        f"Time {rendering.span(summary['seconds'])}; {summary['sessions']} session(s); {Usage(**summary['usage']).describe()}"
    )
    lines.append(
        "Unpushed: everything, since there is no remote"
        if summary["unpushed"] is None
        else f"Unpushed: {summary['unpushed']} commit(s)"
    )
    return "\n".join((*lines, f"Next: {line(summary['next'])}"))
