"""What the commands that start a runner share: options, signals, the banner and the summary."""

import ctypes
import gc
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import click

from git_grind import markdown, pager, rendering  # noqa: F401  Loaded now, in case of an upgrade during the run.
from git_grind.output import show, warn
from git_grind.progress import showing
from git_grind.terminal import Document, line, paint
from gitstate.actions.queries import notices
from gitstate.actions.workspace import Workspace
from gitstate.agents.session import BACKEND_NAMES
from gitstate.model.task import Task
from gitstate.model.text import safe
from gitstate.model.usage import Usage
from gitstate.runner.configuring import read_config
from gitstate.runner.context import Run
from gitstate.runner.control import Ending
from gitstate.runner.launch import launch
from gitstate.runner.resuming import SavedRun
from gitstate.settings import SEPARATORS, SETTINGS, switch
from gitstate.wording import counted

AGENT_SETTINGS = (
    "backend",
    "agent_command",
    "model",
    "review_backend",
    "review_model",
    "max_session",
    "effort",
)
_KINDS = {"count": "N", "slots": "N", "pause": "duration", "limit": "duration", "time_of_day": "HH:MM"}
_SHOWN = 40
_ECHO_SECONDS = 0.25
_M_ARENA_MAX = -8


def setting_options(names: Iterable[str], hidden: Iterable[str] = ()) -> list[click.Parameter]:
    options: list[click.Parameter] = []
    for setting in (SETTINGS[name] for name in names):
        common: dict[str, Any] = {"hidden": setting.name in hidden, "default": None}
        if setting.parse is switch:
            options.append(
                click.Option(
                    [f"{setting.flag}/{setting.off_flag}"],
                    help=setting.help + (" On by default." if switch(setting.default) else ""),
                    **common,
                )
            )
            continue
        flags = ["-j", setting.flag] if setting.name == "jobs" else [setting.flag]
        kind = _KINDS.get(setting.parse.__name__, setting.parse.__name__)
        default = f" Default: {setting.default}." if setting.default not in ("", "0") else ""
        choices = (
            BACKEND_NAMES if setting.name.endswith("backend") else (kind.split("|") if "|" in kind else [])
        )
        metavar = kind if "|" in kind else kind.upper().removesuffix("S")
        options.append(
            click.Option(
                flags,
                metavar=metavar,
                shell_complete=partial(_starting_with, choices),
                multiple=setting.name == "tag" or setting.parse in SEPARATORS,
                help=setting.help + default,
                **common,
            )
        )
    return options


def _starting_with(
    choices: Sequence[str], ctx: click.Context, option: click.Parameter, typed: str
) -> list[str]:
    return [choice for choice in choices if choice.startswith(typed)]


def as_flags(values: dict[str, Any]) -> dict[str, str]:
    given = {name: value for name, value in values.items() if value not in (None, ())}
    return {
        name: SEPARATORS.get(SETTINGS[name].parse, ",").join(value)
        if isinstance(value, tuple)
        else str(value)
        for name, value in given.items()
    }


def work(run: Run, named: Sequence[Task], earlier: SavedRun | None = None) -> int:
    summary = run_to_end(run, named, earlier)
    try:
        show(summary, _summary, paged=False)
    except OSError:  # The terminal has gone, as after SIGHUP.
        return int(summary["exit_code"] or 1)
    return int(summary["exit_code"])


def run_to_end(run: Run, named: Sequence[Task], earlier: SavedRun | None = None) -> Document:
    """Shows the banner and the progress, and returns the summary."""
    known = notices(run.workspace, thorough=True)

    def announce(facts: dict[str, str]) -> None:
        warn(banner(facts), "info")
        for warning in (*run.config.warnings, *known):
            warn(warning)

    stop_on_signals(run)
    with showing(run):
        summary = launch(run, named, announce, earlier)
    for notice in summary["notices"]:
        if notice not in known:
            warn(notice)
    return summary


@contextmanager
def one_step(workspace: Workspace) -> Iterator[Run]:
    """A runner for a single step on request, which shows its progress and stops on a signal."""
    run = Run(workspace, read_config(workspace))
    stop_on_signals(run)
    with showing(run):
        yield run


def stop_on_signals(run: Run) -> None:
    latest: dict[int, float] = {}

    def handle(number: int, frame: object) -> None:
        # Git passes on a Ctrl-C that we get too, which must not count as a second one.
        if time.monotonic() < latest.get(number, 0):
            return
        latest[number] = time.monotonic() + _ECHO_SECONDS
        text = f"Stopped by {signal.Signals(number).name}. Unfinished work is saved."
        grace = 0 if run.control.ending else run.settings.shutdown_grace
        run.control.end(Ending("interrupted", text, 128 + number), now=not grace)
        if grace:
            timer = threading.Timer(grace, run.control.stop.set)
            timer.daemon = True
            timer.start()

    # Reading a long queue makes thousands of objects at once, and each full collection would visit them all.
    gc.set_threshold(50_000, 20, 20)
    gc.enable()
    _share_one_heap()
    signal.signal(signal.SIGINT, handle)
    signal.signal(signal.SIGTERM, handle)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
        signal.signal(signal.SIGHUP, handle)


def _share_one_heap() -> None:
    """glibc gives each thread a heap, and each would keep the room that a long queue file once took in it."""
    if sys.platform == "linux" and (configure := getattr(ctypes.CDLL(None), "mallopt", None)):
        configure(_M_ARENA_MAX, 1)


def banner(facts: dict[str, str]) -> str:
    return "\n".join(("git grind", *(f"  {name:8}{line(value, 300)}" for name, value in facts.items())))


def _summary(summary: Document) -> str:
    waiting, room = summary["waiting"], max(rendering.width() - 10, 0)
    landed = [item for item in summary["landed"] if not item["no_change"]]
    closed = [item for item in summary["landed"] if item["no_change"]]
    lines = ["", paint(safe(summary["message"]), "red" if summary["exit_code"] == 1 else None, bold=True)]
    earlier = f", and {summary['landed_earlier']} before it was resumed" if summary["landed_earlier"] else ""
    lines.append(f"Landed on {line(summary['target'])}: {len(landed)}{earlier}")
    shown = [item for number, item in enumerate(landed) if number < _SHOWN or item["concerns"]]
    for item in shown:
        lines.append(f"  {paint(item['commit'][:7], 'green')} {line(item['subject'], room)}")
        lines += rendering.remarks(item)
    if len(landed) > len(shown):
        lines.append(f"  ... and {len(landed) - len(shown)} more")
    if closed:
        reasons = [x | {"reason": f"{x['title']}: {x['no_change']}", "command": ""} for x in closed]
        lines += [f"Closed with no change: {len(closed)}", *rendering.needs(reasons[:_SHOWN])]
    if waiting:
        held = summary["held_by_the_ending"]
        blocked = sum(item["state"] == "blocked" for item in waiting)
        lines += [
            "; ".join(
                f"{name}: {n}" for name, n in (("Blocked", blocked), ("Waiting", len(waiting) - blocked)) if n
            ),
            *rendering.needs([item for item in waiting if item["id"] not in held]),
            *([f"  {line(', '.join(held))}: for the reason above"] if held else []),
        ]
    if proposed := summary["proposals_total"]:
        items = [item | {"reason": f"{item['title']} ({item['reason']})"} for item in summary["proposals"]]
        lines += [f"Proposed: {proposed}", *rendering.needs(items)]
        if proposed > len(items):
            lines.append(f"  ... and {proposed - len(items)} more: git grind note list")
    usage, unpushed = Usage(**summary["usage"]).describe(), summary["unpushed"]
    sessions = counted(summary["sessions"], "session")
    lines.append(f"Time {rendering.span(summary['seconds'])}; {sessions}; {usage}")
    if uses := rendering.time_uses(summary["time"]):
        lines.append(f"  in all: {', '.join(' '.join(use) for use in uses)}")
    if advice := rendering.advice(summary["time"]):
        lines.append(f"  try {advice}")
    if unpushed != 0 and (summary["landed"] or summary["exit_code"] != 1):
        left = "everything, since there is no remote" if unpushed is None else counted(unpushed, "commit")
        lines.append(f"Unpushed: {left}")
    return "\n".join((*lines, f"Next: {line(summary['next'])}"))
