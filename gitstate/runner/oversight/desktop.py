"""Keeping the machine awake, and calling a person. Neither can fail a run."""

import html
import os
import shutil
import subprocess
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from gitstate.runner.context import Run
from gitstate.runner.oversight.status_file import one_line
from gitstate.runner.updates import Update
from gitstate.sandbox.process import Stop, run_process, shell

_PATIENCE = 30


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


class Notifier:
    """Sends a notification when a task needs a person, and when the run ends."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._threads: list[threading.Thread] = []

    def listen(self, update: Update) -> None:
        if update.kind == "needs_you":
            self._threads = [thread for thread in self._threads if thread.is_alive()]
            self._threads.append(
                threading.Thread(
                    target=self._notify,
                    args=("needs_you", (f"{update.task}: " if update.task else "") + update.text),
                )
            )
            self._threads[-1].start()

    def ended(self, reason: str, text: str) -> None:
        for thread in self._threads:
            thread.join()
        self._notify("ended", text, reason)

    def _notify(self, event: str, text: str, reason: str = "") -> None:
        run, settings = self._run, self._run.settings
        message = one_line(run, text)[:500]
        commands = [shell(settings.notify_command)] if settings.notify_command else []
        if settings.notify and shutil.which("osascript"):
            script = (
                "on run argv",
                'display notification (item 1 of argv) with title "git grind"',
                "end run",
            )
            commands.append(["osascript", *(word for line in script for word in ("-e", line)), "--", message])
        elif settings.notify and shutil.which("notify-send"):
            commands.append(["notify-send", "--", "git grind", html.escape(message, quote=False)])
        for command in commands:
            log = run.workspace.folder / "logs" / "runs" / f"notify-{os.getpid()}.log"
            env = (
                run.repository.environ
                | self._counts()
                | {"GRIND_EVENT": event, "GRIND_REASON": reason, "GRIND_MESSAGE": message}
            )
            with suppress(OSError):
                exit = run_process(
                    command,
                    cwd=run.repository.git.folder,
                    env=env,
                    output=log,
                    timeout=_PATIENCE,
                    stop=Stop(),
                )
                if exit.code and command[-1] == settings.notify_command:
                    run.tell("note", f"the notify command failed; see {log}")

    def _counts(self) -> dict[str, str]:
        run = self._run
        states, cost = run.store.board.counts(), run.meter.usage.cost_usd
        counts = {
            "LANDED": run.tally.landed_earlier + len(run.tally.landed),
            "BLOCKED": states.get("blocked", 0),
            "NEEDS_YOU": run.store.board.needing_a_person(0)[1],
            "REMAINING": sum(
                count for state, count in states.items() if state not in ("completed", "abandoned", "idea")
            ),
            "SESSIONS": run.tally.sessions,
            "COST_USD": "" if cost is None else round(cost, 4),
        }
        return {f"GRIND_{name}": str(value) for name, value in counts.items()}
