"""Keeping the machine awake, and showing a message on its desktop. Neither can fail a run."""

import html
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress


@contextmanager
def awake() -> Iterator[None]:
    # Each lasts as long as `cat`, which ends when our end of its pipe closes, however we end.
    commands = (
        ["caffeinate", "-i"],
        ["systemd-inhibit", "--what=idle:sleep", "--why=git grind run"],
    )
    quiet = subprocess.DEVNULL
    with ExitStack() as stack:
        for command in commands:
            with suppress(OSError):
                process = subprocess.Popen(
                    [*command, "cat"],
                    stdin=subprocess.PIPE,
                    stdout=quiet,
                    stderr=quiet,
                    start_new_session=True,
                )
                stack.enter_context(process)
                stack.callback(process.terminate)
                break
        yield


def desktop_command(message: str) -> list[str]:
    """The command that shows a message on this desktop, or nothing if there is none."""
    if shutil.which("osascript"):
        script = "on run argv", 'display notification (item 1 of argv) with title "git grind"', "end run"
        return ["osascript", *(word for line in script for word in ("-e", line)), "--", message]
    if shutil.which("notify-send"):
        return ["notify-send", "--", "git grind", html.escape(message, quote=False)]
    return []
