"""Calling a person: on the desktop, by their own command, and at their notify URLs."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from gitstate.actions.envelope import Document
from gitstate.errors import GrindError
from gitstate.runner.context import Run
from gitstate.runner.oversight import notices
from gitstate.runner.oversight.desktop import desktop_command
from gitstate.runner.oversight.notices import Notice
from gitstate.runner.oversight.notify_urls import Service, services_at
from gitstate.runner.updates import Update
from gitstate.sandbox.process import Stop, run_process, shell
from gitstate.views.figures import needing_you

_PATIENCE = 30.0
_HEAD_START = 5.0
"""How long the last notice waits for earlier ones, so that they arrive in order."""
_PAUSES = (1.0, 10.0, 60.0, 300.0, 900.0)
"""Between the tries at a service that did not take a notice."""


class Notifier:
    """Sends a notice when a task needs a person, and when the run ends.

    Each goes each way in a thread of its own, so no failure or hang holds up the run or another notice.
    A service is tried again, but not a command, which may have done part of its work.
    """

    def __init__(self, run: Run) -> None:
        """Raises `GrindError` for a notify URL that cannot be used."""
        self._run = run
        urls = run.settings.notify_url
        run.store.redact.add(urls)
        self._services = services_at(urls)
        self._under_way: dict[threading.Thread, str] = {}
        self._stop = Stop()
        self._is_ending = threading.Event()

    def listen(self, update: Update) -> None:
        if update.kind == "needs_you" and not update.is_repeat:
            with suppress(GrindError, OSError):  # The last notice lists the task too.
                self._send(notices.needs_you(self._run, update))

    def ended(self, reason: str, text: str, summary: Document | None = None) -> None:
        """Sends the last notice, and gives all that are under way time to arrive."""
        self._is_ending.set()
        self._wait(_HEAD_START)
        self._send(notices.ended(self._run, reason, text, summary))
        for way in dict.fromkeys(self._wait(_PATIENCE)):
            self._run.tell("note", f"{way} did not finish sending a notice in {_PATIENCE:g} s")
        self._stop.set()
        # A command has to be ended before we exit.
        for thread in [thread for thread in self._under_way if not thread.daemon]:
            thread.join()

    def _send(self, notice: Notice) -> None:
        for way, send, may_be_left in self._ways(notice):
            thread = threading.Thread(target=self._deliver, args=(way, send), daemon=may_be_left)
            thread.start()
            self._under_way[thread] = way

    def _ways(self, notice: Notice) -> Iterator[tuple[str, Callable[[], str], bool]]:
        """Each with its name, what sends the notice or says why not, and whether we may exit meanwhile."""
        settings = self._run.settings
        for service in self._services:
            yield service.name, partial(self._post, service, notice), True
        if settings.notify and (argv := desktop_command(notice.message)):
            yield "the desktop", partial(self._call, argv, {}, "desktop"), False
        if settings.notify_command:
            argv, variables = shell(settings.notify_command), notice.variables() | self._counts()
            yield "the notify command", partial(self._call, argv, variables, "notify"), False

    def _deliver(self, way: str, send: Callable[[], str]) -> None:
        try:
            trouble = send()
        except Exception as error:  # Its text might hold the URL.
            trouble = f"it raised {type(error).__name__}"
        if trouble and way != "the desktop":  # A server has none, which is no news.
            self._run.tell("note", f"{way} failed; {trouble}")

    def _post(self, service: Service, notice: Notice) -> str:
        """Once the run is ending, there is time for only one more try."""
        if service.send(notice):
            return ""
        for pause in _PAUSES:
            time.sleep(_PAUSES[0])
            is_last = self._is_ending.wait(pause - _PAUSES[0])
            if service.send(notice):
                return ""
            if is_last:
                break
        return "the service could not be reached, or refused the notice"

    def _wait(self, seconds: float) -> list[str]:
        """Returns the ways that are still busy."""
        deadline, under_way = time.monotonic() + seconds, dict(self._under_way)
        for thread in under_way:
            thread.join(max(deadline - time.monotonic(), 0))
        return [way for thread, way in under_way.items() if thread.is_alive()]

    def _call(self, argv: list[str], variables: dict[str, str], name: str) -> str:
        run = self._run
        log = run.workspace.folder / "logs" / "runs" / f"{name}-{os.getpid()}.log"
        exit = run_process(
            argv,
            cwd=run.repository.git.folder,
            env=run.repository.environ | variables,
            output=log,
            timeout=_PATIENCE,
            stop=self._stop,
        )
        return f"see {log}" if exit.code else ""

    def _counts(self) -> dict[str, str]:
        run = self._run
        states, cost = run.store.board.counts(), run.meter.usage.cost_usd
        counts = {
            "LANDED": run.tally.landed_earlier + len(run.tally.landed),
            "BLOCKED": states.get("blocked", 0),
            "NEEDS_YOU": len(needing_you(run.workspace, [])),
            "REMAINING": sum(
                count for state, count in states.items() if state not in ("completed", "abandoned", "idea")
            ),
            "SESSIONS": run.tally.sessions,
            "COST_USD": "" if cost is None else round(cost, 4),
        }
        variables = {f"GRIND_{name}": str(value) for name, value in counts.items()}
        # For a command that was written for tao.
        landed, blocked = run.tally.landed_earlier + len(run.tally.landed), states.get("blocked", 0)
        remaining, finished = int(variables["GRIND_REMAINING"]), landed + states.get("merge", 0)
        batch = {
            "TOTAL": landed + remaining,
            "SUCCEEDED": finished,
            "REVIEWED": finished if run.settings.review else 0,
            "FAILED": blocked,
            "PENDING": landed + remaining - finished - blocked,
        }
        return variables | {f"TAO_BATCH_{name}": str(value) for name, value in batch.items()}
