"""Text that is fit for a terminal: one line, a colour, a width."""

import os
import sys
from typing import Any, TextIO

import click

from gitstate.model.text import safe

Document = dict[str, Any]


def line(text: object, width: int = 0) -> str:
    words = " ".join(safe(text).split())
    return f"{words[: width - 1]}…" if 0 < width < len(words) else words


def has_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def paint(text: str, colour: str | None = None, *, bold: bool = False, stream: TextIO | None = None) -> str:
    return click.style(text, fg=colour, bold=bold or None) if has_colour(stream or sys.stdout) else text


def screen() -> os.terminal_size:
    """The terminal's size. It is zero by zero when piped, so that nothing is cut."""
    if not sys.stdout.isatty():
        return os.terminal_size((0, 0))
    import shutil

    return shutil.get_terminal_size()
