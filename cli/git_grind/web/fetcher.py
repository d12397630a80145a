"""Fetching a shared queue for a board that has no run beside it."""

import sqlite3
import threading
import time
from collections.abc import Callable

from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError

_LONGEST_PAUSE = 30


class Fetcher:
    """A thread that fetches while pages are open. Without it, other machines' runs would look dead."""

    def __init__(self, workspace: Workspace, on_change: Callable[[], None]) -> None:
        self._workspace = workspace
        self._on_change = on_change
        self._wanted = threading.Event()
        self.problem = ""
        threading.Thread(target=self._work, daemon=True).start()

    def want(self) -> None:
        self._wanted.set()

    def _work(self) -> None:
        workspace = self._workspace
        while self._wanted.wait():
            before = self.problem
            try:
                if not workspace.leases.slots_here():  # A run fetches for itself.
                    workspace.open_remote().fetch(workspace.target)
                self.problem = ""
            except (GrindError, OSError, sqlite3.Error) as error:
                self.problem = workspace.store.redact(f"Other machines' work may be missing here: {error}")
            if self.problem != before:
                self._on_change()
            self._wanted.clear()
            time.sleep(min(workspace.settings.heartbeat, _LONGEST_PAUSE))
