"""Where things go in the pictures over time. Places are percentages, so that a picture fits any width."""

import math
import time
from typing import NamedTuple

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_TICKS = (2, 10, 30, _MINUTE, 5 * _MINUTE, 15 * _MINUTE, *(n * _HOUR for n in (0.5, 1, 2, 3, 6, 12)))
_TICKS += tuple(n * _DAY for n in (1, 2, 7, 14, 28, 91, 364))
_MOST_TICKS = 8
_PERIODS = {
    "minute": _MINUTE,
    "10 minutes": 600,
    "hour": _HOUR,
    "day": _DAY,
    "week": 7 * _DAY,
    "4 weeks": 28 * _DAY,
}
_FEWEST_PERIODS, _MOST_PERIODS = 12, 100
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


class Bar(NamedTuple):
    """One period of a chart: its own value, and the running total."""

    start: float
    end: float
    value: float
    so_far: float


class Series(NamedTuple):
    """The bars of one chart."""

    bars: list[Bar]
    top: float
    """The value at the top of the picture."""
    total: float


class Progress(NamedTuple):
    """The charts of tasks landed and of cost, on one time axis."""

    axis: TimeAxis
    period: str
    landed: Series
    cost: Series


def progress(landings: list[int], costs: list[tuple[int, float]]) -> Progress | None:
    moments = [*landings, *(at for at, _ in costs)]
    if not moments:
        return None
    first, last = min(moments), max(moments)
    fitting = (name for name, size in _PERIODS.items() if last - first < size * (_MOST_PERIODS - 1))
    period = next(fitting, "4 weeks")
    size = _PERIODS[period]
    end = _floor(last, size) + size
    count = min(max(math.ceil((end - first) / size), _FEWEST_PERIODS), _MOST_PERIODS)
    axis = TimeAxis(end - count * size, end)
    return Progress(
        axis, period, _series([(at, 1) for at in landings], axis, size), _series(costs, axis, size)
    )


def _series(points: list[tuple[int, float]], axis: TimeAxis, size: int) -> Series:
    sums: dict[int, float] = {}
    for at, value in points:
        number = int((at - axis.start) // size)
        sums[number] = sums.get(number, 0) + max(value, 0)
    bars, total = [], 0.0
    for number, value in sorted(sums.items()):
        total += value
        if number >= 0:
            bars.append(Bar(axis.start + number * size, axis.start + (number + 1) * size, value, total))
    return Series(bars, _round_up(max((bar.value for bar in bars), default=0)), total)


def _round_up(value: float) -> float:
    """To a number whose half is round too."""
    unit = 10.0 ** math.floor(math.log10(value)) if value else 1
    return next(step * unit for step in (2, 4, 6, 8, 10, 20) if step * unit >= value)


def _floor(moment: float, step: float) -> float:
    """By the clock on the wall, with weeks that start on Monday."""
    return moment - (moment + time.localtime(moment).tm_gmtoff - _FIRST_MONDAY) % step


def _label(moment: float, step: float) -> str:
    # Half a day on, a date is right on either side of a change to summer time.
    local = time.localtime(moment + _DAY / 2 if step >= _DAY else moment)
    is_date = step >= _DAY or local[3:6] == (0, 0, 0)
    form = "%b %Y" if step > 28 * _DAY else "%b %e" if is_date else "%H:%M" if step >= _MINUTE else "%H:%M:%S"
    return time.strftime(form, local)
