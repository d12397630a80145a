"""Keeping a run and the forge's issues in step: at its start and its end, meanwhile, and before landing."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from gitstate.actions.issues.exchange import News, exchange
from gitstate.actions.issues.fetching import fetch_again, uses_issues
from gitstate.actions.issues.forge import open_tracker
from gitstate.errors import GrindError, Interrupted
from gitstate.forges.errors import ForgeError, Outage
from gitstate.model import events as e
from gitstate.model.run.messages import Changed
from gitstate.runner.context import Run
from gitstate.runner.job import Job
from gitstate.runner.updates import Update
from gitstate.sandbox.process import Stop
from gitstate.store.remote import Unreachable


@contextmanager
def following_issues(run: Run) -> Iterator[None]:
    """Exchanges news with the forge for as long as the run works. A run without issues never calls it."""
    follower = _Follower(run)
    follower.begin()
    thread = threading.Thread(target=follower.follow, name="issues")
    run.updates.listeners.append(follower.listen)
    thread.start()
    try:
        yield
    finally:
        run.updates.listeners.remove(follower.listen)
        follower.end()
        thread.join()
    follower.exchange(run.control.stop)


def confirm_issues(run: Run, jobs: Sequence[Job], *, waits: bool = True) -> bool:
    """Just before landing, logs what has become of these tasks' issues. False if some had to be put off.

    Raises `Unreachable` during an outage, which is waited out as that of the remote is.
    """
    jobs = [job for job in jobs if job.task.definition.issue]
    if not jobs:
        return True
    try:
        tracker = open_tracker(run.workspace, run.control.stop, waits=waits)
        fetch_again(run.workspace, tracker, [job.task for job in jobs])
    except Outage as cause:
        raise Unreachable(str(cause)) from None
    except ForgeError as cause:
        for job in jobs:
            job.look()
            job.record(e.Deferred(f"it cannot be told whether its issue is still open: {cause}"))
        return False
    return True


class _Follower:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._label = (
            run.workspace.issues.fetched().label if run.config.is_merge else run.settings.issue_label
        )
        self._due = threading.Event()
        self._done = Stop()
        self._told: list[News] = []
        run.workspace.issues.label = self._label

    def begin(self) -> None:
        """A run that was asked for issues waits out a rate limit, and does not start without a login."""
        run = self._run
        failure = self.exchange(run.control.stop)
        if not (failure and self._label) or run.config.is_merge:
            return
        if not isinstance(failure, Outage):
            raise failure
        if 0 < failure.status < 500:  # The forge is up, so this is its rate limit.
            self.exchange(run.control.stop, waits=True)

    def listen(self, update: Update) -> None:
        """A landing or a question is passed on at once."""
        if update.kind in ("landed", "needs_you") and update.task.startswith("issue-"):
            self._due.set()

    def follow(self) -> None:
        while True:
            self._due.wait(self._run.settings.forge_interval)
            self._due.clear()
            if self._done.is_set():
                return
            with suppress(GrindError, OSError, sqlite3.OperationalError):  # One bad look must not end it.
                self.exchange(self._done, waits=True)

    def end(self) -> None:
        self._done.set()
        self._due.set()

    def exchange(self, stop: Stop, *, waits: bool = False) -> ForgeError | None:
        """Returns why the issues could not be fetched, if they could not."""
        run, source, failure = self._run, self._run.workspace.issues, None
        if stop.is_set() or (run.config.is_merge and not uses_issues(run.workspace, "")):
            return None
        before = source.look()
        try:
            news = exchange(run.workspace, self._label, stop, waits=waits)
        except Interrupted:
            return None
        except ForgeError as cause:
            failure, news = cause, [News("", f"the issues could not be fetched: {cause}")]
        for item in news:
            if item not in self._told:
                run.tell("note", item.text, None, item.task)
        self._told = news
        if news or source.look() != before:
            run.control.inbox.put(Changed())
        return failure
