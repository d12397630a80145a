"""Lays a graph out in columns, each task to the right of all that it waits for."""

from collections import defaultdict
from statistics import fmean
from typing import NamedTuple

Edge = tuple[str, str]
# An edge that skips columns gets a thin place in each, so that it never passes behind a task.
Place = str | tuple[Edge, int]


class Size(NamedTuple):
    """A width and a height, in pixels."""

    width: int
    height: int


BOX = Size(200, 72)
_COLUMN = BOX.width + 40
_GAP = 10
_MARGIN = 3


class Line(NamedTuple):
    """One dependency, as an SVG path between two tasks."""

    edge: Edge
    path: str
    closes_cycle: bool


class Drawing(NamedTuple):
    """A graph that is laid out: the corner of each task's box, and the lines between them."""

    size: Size
    corners: dict[str, tuple[int, int]]
    lines: list[Line]


def draw(ids: list[str], edges: list[Edge]) -> Drawing:
    columns = _columns(ids, edges)
    places: dict[int, list[Place]] = defaultdict(list)
    for id in ids:
        places[columns[id]].append(id)
    routes: dict[Edge, list[Place]] = {}
    before: dict[Place, list[Place]] = defaultdict(list)
    for edge in (edge for edge in edges if columns[edge[0]] < columns[edge[1]]):
        between = range(columns[edge[0]] + 1, columns[edge[1]])
        route: list[Place] = [edge[0], *((edge, column) for column in between), edge[1]]
        routes[edge] = route
        for column in between:
            places[column].append((edge, column))
        for number, place in enumerate(route[1:]):
            before[place].append(route[number])
    middles = _middles([places[column] for column in sorted(places)], before)
    lines = [
        Line(edge, _path(columns[edge[0]], [middles[place] for place in routes[edge]]), False)
        if edge in routes
        else Line(edge, _way_back(*((columns[id], middles[id]) for id in edge)), True)
        for edge in edges
    ]
    corners = {id: (_left(columns[id]), middles[id] - BOX.height // 2) for id in ids}
    width, height = (
        _left(max(places, default=0)) + BOX.width,
        max(middles.values(), default=0) + BOX.height // 2,
    )
    return Drawing(Size(width + _MARGIN, height + 2 * _GAP), corners, lines)


def _columns(ids: list[str], edges: list[Edge]) -> dict[str, int]:
    columns: dict[str, int] = {}
    entered: set[str] = set()

    def column(id: str) -> int:
        if id not in entered:
            entered.add(id)
            columns[id] = 1 + max((column(old) for old, new in edges if new == id), default=-1)
        return columns.get(id, -1)  # One that is entered and has no column yet is in a cycle.

    for id in ids:
        column(id)
    # A task that waits for nothing stands next to the first that waits for it.
    for id in set(ids).difference(new for _, new in edges):
        columns[id] = min((columns[new] for old, new in edges if old == id), default=1) - 1
    return columns


def _middles(columns: list[list[Place]], before: dict[Place, list[Place]]) -> dict[Place, int]:
    """Each place is as near to those that lead to it as the others in its column allow."""
    middles: dict[Place, int] = {}
    for places in columns:
        wished = {place: fmean(middles[x] for x in before[place]) for place in places if before[place]}
        free = _MARGIN
        for place in (*sorted(wished, key=wished.__getitem__), *(x for x in places if x not in wished)):
            half = BOX.height // 2 if isinstance(place, str) else 0
            middles[place] = max(free + half, round(wished.get(place, 0)) - BOX.height)
            free = middles[place] + half + _GAP
    return middles


def _left(column: int) -> int:
    return _MARGIN + column * _COLUMN


def _path(first_column: int, heights: list[int]) -> str:
    steps = [f"M{_left(first_column) + BOX.width} {heights[0]}"]
    for number, height in enumerate(heights[1:]):
        end = _left(first_column + number + 1)
        start = end - _COLUMN + BOX.width
        bend = (start + end) // 2
        steps.append(f"H{start}C{bend} {heights[number]} {bend - 6} {height} {end - 6} {height}H{end}")
    return "".join(steps)


def _way_back(start: tuple[int, int], end: tuple[int, int]) -> str:
    """From under one task to under the other."""
    (x1, y1), (x2, y2) = ((_left(column) + BOX.width // 2, y + BOX.height // 2) for column, y in (start, end))
    low = max(y1, y2) + 2 * _GAP
    return f"M{x1 + 20} {y1}C{x1 + 20} {low} {x2 - 20} {low} {x2 - 20} {y2}"
