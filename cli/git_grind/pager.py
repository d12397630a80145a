"""Long output through the pager that git would use."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from unicodedata import east_asian_width

import click

from git_grind.terminal import screen
from gitstate.git.process import Git

_DEFAULTS = {"LESS": "FRX", "LV": "-c"}
_NOT_STARTED = (126, 127)


def page(text: str) -> None:
    """Prints the text and a newline: through the pager, if it is too long for the terminal."""
    pager = _overflows(text) and Git(Path(), os.environ).attempt("var", "GIT_PAGER")
    if not pager or pager == "cat" or _run(pager, text) in _NOT_STARTED:
        click.echo(text)


def cells(text: str) -> int:
    """Its width on a terminal. Rich knows this better, but takes too long to import for `status`."""
    return len(text) if text.isascii() else sum(1 + (east_asian_width(c) in "WF") for c in text)


def rows_needed(lines: list[str], columns: int) -> int:
    return sum(max(cells(click.unstyle(line)) - 1, 0) // columns + 1 for line in lines)


def _overflows(text: str) -> bool:
    if not sys.stdout.isatty():
        return False
    columns, rows = screen()
    return rows_needed(text.split("\n")[:rows], columns) >= rows


def _run(pager: str, text: str) -> int:
    sys.stdout.flush()
    # Ctrl-C is the pager's. A handler, unlike SIG_IGN, is not inherited.
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        data = f"{text}\n".encode(sys.stdout.encoding, "replace")
        return subprocess.run(pager, shell=True, input=data, env={**_DEFAULTS, **os.environ}).returncode
    finally:
        signal.signal(signal.SIGINT, before)
