"""The thread that watches on a run's behalf: for orders, for new work, and to show that the run lives."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from gitstate.actions.changes import ChangeWatcher
from gitstate.errors import GrindError
from gitstate.model.run.messages import Changed
from gitstate.runner.context import Run
from gitstate.sandbox.process import Stop

_TICK = 0.3
_FETCH_EVERY = 15.0
_MISHAPS = GrindError, OSError, sqlite3.OperationalError


@contextmanager
def running_watchdog(run: Run, wants_work: Callable[[], bool]) -> Iterator[None]:
    done = Stop()
    routines = [lambda: _listen(run, wants_work, done)]
    if run.claims:
        routines += [lambda: _beat(run, done), lambda: _share_work(run, done)]
    threads = [threading.Thread(target=routine, name="watchdog") for routine in routines]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        if run.claims:
            run.claims.work.wind_up()
        for thread in threads:
            thread.join()


def _listen(run: Run, wants_work: Callable[[], bool], done: Stop) -> None:
    changes: ChangeWatcher | None = None
    while not done.wait(_TICK):
        with suppress(*_MISHAPS):  # One bad look must not leave it deaf.
            run.steering.listen()
            if wants_work():
                is_first, changes = changes is None, changes or ChangeWatcher(run.workspace)
                if changes.wait(0) or is_first:
                    run.control.inbox.put(Changed())


def _beat(run: Run, done: Stop) -> None:
    """Apart from listening, because a remote can be slow."""
    assert run.claims
    fetched_at = time.monotonic()
    while not done.wait(min(run.settings.heartbeat / 4, 1)):
        with suppress(*_MISHAPS):  # The next try is a moment away, and landing is fenced.
            if run.claims.is_due():
                run.claims.heartbeat()
            elif time.monotonic() - fetched_at < min(_FETCH_EVERY, run.settings.heartbeat):
                continue
            else:
                run.claims.fetch()
        fetched_at = time.monotonic()


def _share_work(run: Run, done: Stop) -> None:
    """Apart from the heartbeat, because the user's pre-push hook can be slow."""
    assert run.claims
    shared_at = time.monotonic()
    while not done.wait(_TICK):
        if run.claims.work.is_urgent or time.monotonic() - shared_at >= run.settings.heartbeat:
            with suppress(*_MISHAPS):  # The work is safe here meanwhile.
                run.claims.work.share()
            shared_at = time.monotonic()
