"""Sessions, landings and cost along time."""

import math
import time
from typing import NamedTuple

from gitstate.actions.envelope import timestamp
from gitstate.model.events import SessionEnded
from gitstate.store.refs import CHECK_OFFSET
from gitstate.store.statistics import histories
from gitstate.views.board_view import BoardView, Row

MOST_STINTS = 1000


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


class SessionHistory:
    """All logged sessions and landings, read once for the charts and the timeline."""

    def __init__(self, view: BoardView) -> None:
        self._view = view
        self._histories = histories(view.workspace.store.database, ["session_ended"])
        found = (x for _, events in self._histories for x in events if isinstance(x, SessionEnded))
        self._sessions = sorted(filter(_is_plausible, found), key=lambda session: session.at)

    def costs(self) -> list[tuple[int, float]]:
        return [(session.at, cost) for session in self._sessions if (cost := session.usage.cost_usd)]

    def landings(self) -> list[int]:
        return [x.at for task, _ in self._histories if (x := task.landing) and timestamp(x.at)]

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
