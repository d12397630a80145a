"""Where things go on the timeline. Places are percentages, so that it fits any width."""

import time
from typing import NamedTuple

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_TICKS = (2, 10, 30, _MINUTE, 5 * _MINUTE, 15 * _MINUTE, *(n * _HOUR for n in (0.5, 1, 2, 3, 6, 12)))
_TICKS += tuple(n * _DAY for n in (1, 2, 7, 14, 28, 91, 364))
_MOST_TICKS = 8
_FIRST_MONDAY = 4 * _DAY


class Tick(NamedTuple):
    """A labelled mark on a time axis."""

    place: float
    label: str


class TimeAxis(NamedTuple):
    """A span of time, which turns moments into percentages of a chart's width."""

    start: float
    end: float

    def place(self, moment: float) -> float:
        return round(100 * min(max((moment - self.start) / (self.end - self.start), 0), 1), 3)

    def width(self, start: float, end: float) -> float:
        """The width of a span of time, which is never too thin to see."""
        return round(max(self.place(end) - self.place(start), 0.15), 3)

    def ticks(self) -> list[Tick]:
        length = self.end - self.start
        step = next((step for step in _TICKS if length / step <= _MOST_TICKS), length / _MOST_TICKS)
        first = _floor(self.start, step)
        moments = (first + number * step for number in range(1, _MOST_TICKS + 1))
        return [Tick(place, _label(x, step)) for x in moments if 3 < (place := self.place(x)) < 97]


def _floor(moment: float, step: float) -> float:
    """By the clock on the wall, with weeks that start on Monday."""
    return moment - (moment + time.localtime(moment).tm_gmtoff - _FIRST_MONDAY) % step


def _label(moment: float, step: float) -> str:
    # Half a day on, a date is right on either side of a change to summer time.
    local = time.localtime(moment + _DAY / 2 if step >= _DAY else moment)
    is_date = step >= _DAY or local[3:6] == (0, 0, 0)
    form = "%b %Y" if step > 28 * _DAY else "%b %e" if is_date else "%H:%M" if step >= _MINUTE else "%H:%M:%S"
    return time.strftime(form, local)
