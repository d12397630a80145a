"""The default budget: what all of a clone's runs may spend by the token in any 24 hours."""

import math
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from gitstate.agents.backend import Outcome
from gitstate.errors import GrindError
from gitstate.model.usage import Usage
from gitstate.runner.oversight.limits import LEAST_SHARE

DOLLARS = 50
TOKENS = 10_000_000
"""The same budget for sessions with no known cost. A mix of both kinds uses it up in proportion."""
WINDOW = 24 * 3600
_SILENT_SECONDS = 10 * 3600
"""The same budget for sessions that report no usage: one slot's time in a run of default length."""

_SCHEMA = """CREATE TABLE IF NOT EXISTS sessions (
    id INTEGER PRIMARY KEY AUTOINCREMENT, at REAL, dollars REAL, tokens INTEGER, share REAL, process TEXT
)"""


def chargeable(outcome: Outcome) -> Usage:
    """What a session that has ended counts as. One that worked and reported nothing counts by its time."""
    is_silent = not (outcome.usage.tokens or outcome.usage.cost_usd)
    if not is_silent or (outcome.failure and outcome.failure.is_providers):
        return outcome.usage
    return Usage(input_tokens=round(TOKENS * outcome.seconds / _SILENT_SECONDS))


class _Session(NamedTuple):
    """One row of the ledger."""

    at: float
    """When it last spent something."""
    dollars: float
    tokens: int
    """Zero once its cost is known."""
    share: float
    """Dollars set aside for it while it is under way."""
    process: str

    @property
    def charge(self) -> float:
        return self.dollars + self.tokens * DOLLARS / TOKENS


class DailyBudget:
    """A ledger of the sessions that a key paid for, in a local file that the clone's runs share.

    A session is entered before it starts and updated as it spends, so a killed run's spending counts.
    """

    def __init__(self, folder: Path, *, applies: bool) -> None:
        self._path = folder / "spending.db"
        self.applies = applies
        """False under a budget of the user's own. That run's spending is still entered."""

    def begin(self, *, most: float = 0, slots: int = 1) -> tuple[int, float] | None:
        """Enters a session. Returns its number and its share in dollars, which is at most `most`.

        A share is for an agent that reports its cost only at the end. None means that too much of the
        budget is set aside for other sessions just now.
        """
        with self._ledger() as ledger:
            ledger.execute("DELETE FROM sessions WHERE at <= ?", (time.time() - WINDOW,))
            share = _share(_read(ledger), most, slots) if most and self.applies else 0
            if most and self.applies and not share:
                return None
            row = time.time(), share, _identity(os.getpid())
            number = ledger.execute("INSERT INTO sessions VALUES (NULL, ?, 0, 0, ?, ?)", row).lastrowid
        assert number
        return number, share or math.inf

    def charge(self, number: int, usage: Usage, *, is_over: bool = False) -> None:
        """Records what a session has spent. `usage` is of the whole session so far."""
        tokens = 0 if usage.cost_usd else usage.tokens
        with self._ledger() as ledger:
            ledger.execute(
                "UPDATE sessions SET at = ?, dollars = ?, tokens = ?,"
                " share = CASE WHEN ? THEN 0 ELSE share END WHERE id = ?",
                (time.time(), usage.cost_usd or 0, tokens, is_over, number),
            )

    def spent_until(self) -> float | None:
        """When enough is free again for a session, or None if the budget is not spent."""
        sessions = self._sessions() if self.applies else []
        spent = sum(session.charge for session in sessions)
        if spent < DOLLARS:
            return None
        while spent > DOLLARS - LEAST_SHARE:
            oldest = sessions.pop(0)
            spent -= oldest.charge
        return oldest.at + WINDOW

    def describe(self, *, in_dollars: bool) -> str:
        sessions = self._sessions()
        dollars, tokens = sum(x.dollars for x in sessions), sum(x.tokens for x in sessions)
        amounts = [f"${dollars:,.2f}"] if dollars or in_dollars else []
        if tokens or not in_dollars:
            amounts.append(f"{tokens:,} tokens")
        limit = f"${DOLLARS}" if in_dollars else f"{TOKENS:,} tokens"
        return f"default budget of {limit} in any 24 hours ({' and '.join(amounts)} spent)"

    def _sessions(self) -> list[_Session]:
        if not self._path.exists():
            return []
        with self._ledger() as ledger:
            return _read(ledger)

    @contextmanager
    def _ledger(self) -> Iterator[sqlite3.Connection]:
        """One transaction, which keeps other threads and runs out."""
        self._path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        try:
            with closing(sqlite3.connect(self._path, timeout=60, isolation_level=None)) as ledger, ledger:
                ledger.execute("BEGIN IMMEDIATE")
                ledger.execute(_SCHEMA)
                yield ledger
        except sqlite3.Error as error:
            raise GrindError(
                f"the record of the last 24 hours' spending cannot be used ({error}). "
                f"If it is damaged, delete {self._path} to count from zero"
            ) from None


def _read(ledger: sqlite3.Connection) -> list[_Session]:
    query = "SELECT at, dollars, tokens, share, process FROM sessions WHERE at > ? ORDER BY at"
    return [_Session(*row) for row in ledger.execute(query, (time.time() - WINDOW,))]


def _share(sessions: list[_Session], most: float, slots: int) -> float:
    holders = [x for x in sessions if x.share and x.process == _identity(int(x.process.partition(" ")[0]))]
    free = DOLLARS - sum(x.charge for x in sessions) - sum(max(x.share - x.charge, 0) for x in holders)
    own = _identity(os.getpid())
    costliest = max((x.dollars for x in sessions if x.process == own), default=0)
    # A session that its share cuts short may be wasted, so it waits for a good one.
    least = min(most, max(LEAST_SHARE, 2 * costliest))
    if free <= 0 or (free < least and holders):
        return 0
    idle_slots = max(slots - sum(x.process == own for x in holders), 1)
    # One part is left over, so that another run can start.
    return min(most, free, max(free / (idle_slots + 1), least))


def _identity(pid: int) -> str:
    """Of a live process, or nothing. Its start tells it from a later one with the same pid."""
    import psutil

    try:
        process = psutil.Process(pid)
        return "" if process.status() == psutil.STATUS_ZOMBIE else f"{pid} {process.create_time()}"
    except psutil.Error:
        return ""
