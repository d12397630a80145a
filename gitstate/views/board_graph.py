"""The part of the dependency graph that is worth drawing."""

from collections import defaultdict
from typing import NamedTuple

from gitstate.store import search
from gitstate.views.board_view import BoardView, Row

_MOST_TASKS = 120
_MOST_IN_A_CLUSTER = 24


class Cluster(NamedTuple):
    """Tasks that are connected by their dependencies."""

    rows: dict[str, Row]
    edges: list[tuple[str, str]]
    """From a blocker's id to its dependant's."""
    hidden: dict[str, int]
    """How many of a task's neighbours are not in the cluster."""


class Graph(NamedTuple):
    """The clusters of dependent tasks that are drawn, and how many tasks have a dependency in all."""

    clusters: list[Cluster]
    total: int


def dependency_graph(view: BoardView, around: str = "") -> Graph:
    """The tasks nearest to one, or else to those that are stuck and those that will be worked first."""
    edges = search.dependencies(view.workspace.store.database)
    neighbours: dict[str, list[str]] = defaultdict(list)
    for blocker, dependant in edges:
        neighbours[dependant].append(blocker)
        neighbours[blocker].append(dependant)
    clusters: list[Cluster] = []
    taken: set[str] = set()
    stuck = [end.id for end in view.figures.stuck.values() if end.id in neighbours]
    for seed in (id for id in (*stuck, *neighbours) if around in ("", id)):
        if seed not in taken and len(taken) < _MOST_TASKS:
            ids = _nearest(seed, neighbours, taken, _MOST_IN_A_CLUSTER * (2 if around else 1))
            rows = {row.task.id: row for row in view.rows_with_ids(ids)}
            inside = [edge for edge in edges if edge[0] in rows and edge[1] in rows]
            hidden = {id: len(set(neighbours[id]).difference(rows)) for id in rows}
            clusters.append(Cluster(rows, inside, hidden))
    return Graph(clusters, len(neighbours))


def _nearest(seed: str, neighbours: dict[str, list[str]], taken: set[str], most: int) -> list[str]:
    found = [seed]
    taken.add(seed)
    for id in found:
        for other in neighbours[id]:
            if other not in taken and len(found) < most:
                found.append(other)
                taken.add(other)
    return found
