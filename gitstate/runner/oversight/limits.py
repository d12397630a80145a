"""Money, tokens, disk and patience: what a run may use up."""

import math
import shutil
import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path

from gitstate.agents.backend import Failure, Outcome
from gitstate.model.decide import overspent
from gitstate.model.usage import Usage
from gitstate.settings import Settings

LEAST_SHARE = 1.0
"""Dollars below which a session is hardly worth starting."""


def low_disk(settings: Settings, *folders: Path) -> str:
    for folder in filter(Path.exists, folders):
        if (free := shutil.disk_usage(folder).free >> 20) < settings.min_free_disk:
            return f"only {free:,} MiB of disk is free at {folder}; {settings.min_free_disk:,} are needed"
    return ""


class Meter:
    """What a run has spent, the sessions under way included."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.RLock()
        self._live: dict[int, Usage] = {}
        self._reserved: dict[int, float] = {}
        self._finished = Usage()
        self._costliest = 0.0

    @property
    def usage(self) -> Usage:
        with self._lock:
            return sum(self._live.values(), self._finished)

    def show(self, slot: int, so_far: Usage) -> None:
        with self._lock:
            self._live[slot] = so_far

    def add(self, slot: int, usage: Usage) -> None:
        with self._lock:
            self._live.pop(slot, None)
            self._reserved.pop(slot, None)
            self._finished += usage
            self._costliest = max(self._costliest, usage.cost_usd or 0)

    def carry_over(self, usage: Usage) -> None:
        """What was spent before the run was resumed."""
        self._finished += usage

    def overspent(self) -> str:
        return overspent(self.usage, self._settings.budget, self._settings.token_budget, "--")

    def reserve(self, slot: int, task_usage: Usage, ready_tasks: Callable[[], int]) -> float:
        """Dollars for a session, set aside because some agents report their cost only at the end.

        Zero while too much of what is left is promised to other slots. A session that its share cuts
        short may be wasted, so few good shares are given, not many poor ones.
        """
        settings, dollars = self._settings, math.inf
        if settings.task_budget:
            dollars = settings.task_budget - (task_usage.cost_usd or 0)
        if not settings.budget:
            return dollars
        with self._lock:
            unspent = (
                max(amount - (self._live.get(other, Usage()).cost_usd or 0), 0)
                for other, amount in self._reserved.items()
            )
            free = settings.budget - (self.usage.cost_usd or 0) - sum(unspent)
            least = min(dollars, max(LEAST_SHARE, 2 * self._costliest))
            if free <= 0 or (free < least and self._reserved):
                return 0
            sharers = max(min(settings.jobs, ready_tasks()) - len(self._reserved), 1)
            self._reserved[slot] = min(dollars, free, max(free / sharers, least))
            return self._reserved[slot]


class StallDetector:
    """Notices a run that keeps starting sessions and gets nowhere."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._recent: deque[int] = deque(maxlen=5)
        self.fast_failures = 0
        self.fruitless = 0

    def session(self, outcome: Outcome, role: str) -> None:
        is_fast = outcome.failure == Failure.crashed and outcome.seconds < self._settings.min_session
        self.fast_failures = self.fast_failures + 1 if is_fast else 0
        if role != "review":
            self.fruitless += 1
            self._recent.append(0)

    def progress(self) -> None:
        self.fruitless = 0
        if self._recent:
            self._recent[-1] += 1

    def backoff(self) -> float:
        pause = min(self.fast_failures * self._settings.backoff_base, self._settings.backoff_max)
        return pause if self.fast_failures >= 3 else 0

    def stall(self) -> str:
        settings = self._settings
        if 0 < settings.max_fast <= self.fast_failures:
            return f"the agent failed at once {self.fast_failures} times in a row"
        if 0 < settings.max_zero_ship <= self.fruitless:
            return f"{self.fruitless} sessions in a row finished nothing"
        if settings.early_exit_on_stall and len(self._recent) == 5 and sum(self._recent) < 2:
            return "the last five sessions finished fewer than two tasks"
        return ""
