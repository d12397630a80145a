"""A run as it goes: live on a terminal, plain lines anywhere else."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from git_grind import output
from git_grind.rendering import span
from git_grind.terminal import line
from gitstate.runner.context import Run
from gitstate.runner.updates import Update
from gitstate.store.refs import CHECK_OFFSET

if TYPE_CHECKING:
    from rich.console import RenderableType

_MARKS = {
    "landed": ("✓", "green"),
    "failed": ("✗", "red"),
    "waiting": ("‖", "yellow"),
    "needs_you": ("!", "yellow"),
    "note": ("·", "dim"),
}


@contextmanager
def showing(run: Run) -> Iterator[None]:
    is_live = (
        sys.stderr.isatty()
        and run.settings.run_header
        and output.options["log_format"] == "text"
        and output.options["log_level"] == "info"
    )
    with _live(run) if is_live else _plain() as listener:
        run.updates.listeners.append(listener)
        yield


@contextmanager
def _plain() -> Iterator[Callable[[Update], None]]:
    def listen(update: Update) -> None:
        if update.kind not in ("idle", "state"):
            text = (
                (f"{update.task}: " if update.task else "")
                + ("landed " if update.kind == "landed" else "")
                + line(update.text, 500)
            )
            with suppress(OSError):  # The run outlives whoever was reading.
                output.warn(
                    f"{time.strftime('%H:%M:%S')} {text}", "debug" if update.kind == "activity" else "info"
                )

    yield listen


@contextmanager
def _live(run: Run) -> Iterator[Callable[[Update], None]]:
    from rich.console import Console, Group
    from rich.live import Live
    from rich.text import Text

    console, lock = Console(stderr=True, highlight=False), threading.Lock()
    slots: dict[int, tuple[str, str, float, str]] = {}

    def render() -> "RenderableType":
        with lock:
            rows = sorted(slots.items())
        lines = [
            Text.assemble(
                (f"{'»' if number >= CHECK_OFFSET else number} ", "dim"),
                (task, "bold"),
                f"  {phase} {span(time.time() - since)}  ",
                (activity, "dim"),
            )
            for number, (task, phase, since, activity) in rows
        ]
        elapsed = span(time.time() - run.control.started)
        totals = f"{len(run.tally.landed)} landed; {elapsed}; {run.meter.usage.describe()}"
        lines.append(Text(totals, "dim"))
        for text in lines:
            text.truncate(console.width, overflow="ellipsis")
        return Group(*lines)

    def listen(update: Update) -> None:
        text, task, slot = line(update.text, 500), line(update.task), update.slot
        if update.kind == "phase" and not live.is_started:  # Not before, so that the banner prints as usual.
            live.start()
        if update.kind in _MARKS:
            with suppress(OSError):
                console.print(
                    Text.assemble(_MARKS[update.kind], " ", (f"{task} " if task else "", "bold"), text)
                )
        with lock:
            if update.kind == "phase" and slot is not None:
                slots[slot] = task, text, time.time(), ""
            elif update.kind == "activity" and slot in slots:
                slots[slot] = *slots[slot][:3], text
            elif update.kind in ("idle", "landed") and slot in slots:
                del slots[slot]

    live = Live(
        console=console, get_renderable=render, transient=True, redirect_stdout=False, redirect_stderr=False
    )
    try:
        yield listen
    finally:
        with suppress(OSError):
            live.stop()
