"""Sessions, landings and cost along time."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple, TypeVar

from gitstate.actions.envelope import timestamp
from gitstate.model.events import SessionEnded
from gitstate.store.refs import CHECK_OFFSET
from gitstate.store.statistics import histories
from gitstate.views.board_view import BoardView, Row

K = TypeVar("K")
MOST_STINTS = 1000
_DAYS_SHOWN = 30


class SlotSpan(NamedTuple):
    """A task's time in a slot."""

    row: Row
    start: float
    end: float
    session: SessionEnded | None
    """None while it lasts."""


class Timeline(NamedTuple):
    """The sessions within a window of time, in one lane for each slot."""

    start: int
    end: int
    lanes: dict[tuple[str, int], list[SlotSpan]]
    """By machine and slot."""
    left_out: int
    earlier: int | None
    """When the last session before this window ended."""
    has_later: bool


@dataclass
class Tally:
    """What was done in one day, or on one machine."""

    landed: int = 0
    sessions: int = 0
    cost_usd: float | None = None


class SessionHistory:
    """All logged sessions and landings, read once for the tables and the timeline."""

    def __init__(self, view: BoardView) -> None:
        self._view = view
        self._histories = histories(view.workspace.store.database, ["session_ended"])
        found = (x for _, events in self._histories for x in events if isinstance(x, SessionEnded))
        self._sessions = sorted(filter(_is_plausible, found), key=lambda session: session.at)

    def by_day(self) -> dict[date | None, Tally]:
        """The latest days with any work, newest first, and then under None all that came before."""
        days = self._tallies(lambda at, host: date.fromtimestamp(at))
        shown = sorted(days, reverse=True)[:_DAYS_SHOWN]
        found: dict[date | None, Tally] = {day: days.pop(day) for day in shown}
        if earlier := days.values():
            costs = [x.cost_usd for x in earlier if x.cost_usd is not None]
            landed, sessions = sum(x.landed for x in earlier), sum(x.sessions for x in earlier)
            found[None] = Tally(landed, sessions, sum(costs) if costs else None)
        return found

    def by_machine(self) -> dict[str, Tally]:
        """A landing counts for the machine of the task's last session."""
        return dict(sorted(self._tallies(lambda at, host: host).items(), key=lambda item: -item[1].sessions))

    def _tallies(self, key_of: Callable[[int, str], K]) -> dict[K, Tally]:
        tallies: dict[K, Tally] = defaultdict(Tally)
        for session in self._sessions:
            tally = tallies[key_of(session.at, session.host)]
            tally.sessions += 1
            if session.usage.cost_usd is not None:
                tally.cost_usd = (tally.cost_usd or 0) + session.usage.cost_usd
        for task, events in self._histories:
            if (
                task.state == "completed"
                and task.landing
                and not task.closed_because
                and timestamp(task.landing.at)
            ):
                host = next((x.host for x in reversed(events) if isinstance(x, SessionEnded)), "")
                tallies[key_of(task.landing.at, host)].landed += 1
        return tallies

    def timeline(self, seconds: int, until: int = 0) -> Timeline:
        """The sessions in a window of so many seconds.

        Without `until`, it ends with the latest work, and is no longer than the work has been.
        """
        view, sessions, now = self._view, self._sessions, int(time.time()) + 1
        latest = now if view.running or not sessions else sessions[-1].at
        end = min(until or latest, latest)
        first = min(
            [x.at - x.seconds for x in sessions] + [x["since"] for x in view.running.values()] + [end]
        )
        start = end - seconds if until else max(end - seconds, min(int(first), end - 10))
        inside = [x for x in sessions if x.at >= start and x.at - x.seconds <= end]
        shown = inside[-MOST_STINTS:]
        rows = {row.task.key: row for row in view.rows([*{x.task for x in shown}, *view.running])}
        lanes: dict[tuple[str, int], list[SlotSpan]] = {}
        for x in (x for x in shown if x.task in rows):
            lanes.setdefault((x.host, x.slot), []).append(SlotSpan(rows[x.task], x.at - x.seconds, x.at, x))
        for key, work in view.running.items():
            began = max([work["since"], *(x.at for x in shown if x.task == key)])
            slot = work["slot"] if work["is_local"] else work["first_slot"]
            if key in rows and began <= end and slot is not None and slot < CHECK_OFFSET:
                lanes.setdefault((work["host"], slot), []).append(SlotSpan(rows[key], began, now, None))
        earlier = max((x.at for x in sessions if x.at < start), default=None)
        return Timeline(
            start, end, dict(sorted(lanes.items())), len(inside) - len(shown), earlier, end < latest
        )


def _is_plausible(session: SessionEnded) -> bool:
    """Numbers are not checked when they are logged, and a wild one would spoil a picture."""
    return 0 <= session.seconds < session.at < 2**33 and math.isfinite(session.usage.cost_usd or 0)
