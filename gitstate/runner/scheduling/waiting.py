"""Whether a run with nothing to take should wait, and for how long before it looks again."""

import time

from gitstate.errors import GrindError
from gitstate.runner.context import Ending, Run
from gitstate.store import refs

_UNTIL_WOKEN = 3600.0
_LONGEST_POLL = 15.0


class Waiting:
    def __init__(self, run: Run, named: bool) -> None:
        self._run = run
        self._named = named
        self._idle_since = self._empty_since = self._down_since = 0.0
        self._has_looked_twice = False
        self._noted: set[str] = set()
        self._last_said = ""

    @property
    def has_work(self) -> bool:
        return not self._idle_since

    def looked(self, *, found: bool) -> None:
        if self._down_since:
            self._enter("network_restored", "the remote answers again")
        if found and self._empty_since:
            self._run.enter("queue_refilled")
        self._down_since = 0
        self._last_said *= not found
        self._idle_since = 0 if found else self._idle_since or time.monotonic()
        self._empty_since *= not found
        self._has_looked_twice &= not found

    def pause(self, *, is_busy: bool) -> float | None:
        """None to give up. What changes in this clone cuts a pause short; a remote has to be asked."""
        run, now = self._run, time.monotonic()
        poll = (
            min(max((now - self._idle_since) / 4, 0.25), _LONGEST_POLL, run.settings.heartbeat)
            if run.remote
            else _UNTIL_WOKEN
        )
        holder = "" if is_busy else self._worth_waiting_for()
        if run.claims and (is_busy or holder or run.settings.watch or run.settings.empty_queue_wait):
            run.claims.let_others_know()
        if is_busy or holder:
            self._has_looked_twice = False
        if is_busy:
            return poll
        if holder:
            self._enter("blocked_wait", f"waiting for tasks held by {holder}")
            return min(poll, _LONGEST_POLL)
        self._empty_since = self._empty_since or now
        left = _UNTIL_WOKEN if run.settings.watch else self._empty_since + run.settings.empty_queue_wait - now
        if left <= 0:
            # A lease that kept us off a task may have ended or expired since.
            is_sure, self._has_looked_twice = self._has_looked_twice or not run.tally.passed_over, True
            return None if is_sure else 0
        self._enter(
            "blocked_wait" if run.store.board.held(1) else "queue_empty_wait",
            "no task is ready; waiting for one",
        )
        return min(poll, left)

    def after_outage(self, cause: GrindError) -> float:
        """Without a remote that answers, no claim can be won."""
        run, now = self._run, time.monotonic()
        self._down_since = self._down_since or now
        if now - self._down_since >= run.settings.net_max_wait:
            run.end(Ending("network", str(cause), 1))
            return 0
        self._enter("waiting_for_network", f"{cause}; waiting for it")
        pause = min(max((now - self._down_since) / 2, 0.5), run.settings.net_wait)
        run.extend(pause)
        return pause

    def note_once(self, text: str, preface: str) -> None:
        if text and text not in self._noted:
            self._noted.add(text)
            self._run.tell("note", preface + text)

    def _enter(self, phase: str, reason: str) -> None:
        """Each look at a remote leaves the phase, which is no cause to give the reason again."""
        self._run.enter(phase, "" if reason == self._last_said else reason)
        self._last_said = reason

    def _worth_waiting_for(self) -> str:
        """A task held elsewhere may unblock others, or its holder may be dead and it ours to finish."""
        leases, store = self._run.workspace.leases, self._run.store
        for key, lease in leases.live(refs.TASK_LOCKS):
            task = store.index.task(key) or (card.task if (card := store.board.card(key)) else None)
            if (
                task is None
                or not task.is_open
                or (
                    self._named
                    and key not in self._run.tally.passed_over
                    and not store.board.has_dependants(task.id)
                )
            ):
                continue
            is_alive = leases.is_local(lease) or leases.is_beating(refs.TASK_LOCKS + key)
            if store.board.has_dependants(task.id) or not is_alive:
                return lease.holder
        return ""
