"""The order in which slices are worked."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gitstate.model.slices import Slice

_MOST_NAMED = 12


class SliceOrder(NamedTuple):
    """A plan's slices, sorted so that dependencies come first, and the cycles that were found among them."""

    slices: tuple[Slice, ...]
    cycles: list[list[str]]
    """In each, every slice depends on the next, and the last on the first. A long one is cut."""


def in_dependency_order(slices: Sequence[Slice]) -> SliceOrder:
    """The slices as written, except that each one's dependencies are brought in front of it."""
    by_id = {part.id: part for part in slices}
    placed: dict[str, Slice] = {}
    cycles = []
    # Not by recursion: a chain can be as long as the plan.
    path: list[str] = []
    depth_of: dict[str, int] = {}
    unvisited: list[Iterator[str]] = [iter(by_id)]
    while unvisited:
        id = next(unvisited[-1], None)
        if id is None:
            unvisited.pop()
            if path:
                done = path.pop()
                placed[done] = by_id[done]
                del depth_of[done]
        elif id in depth_of:
            cycle = path[depth_of[id] : depth_of[id] + _MOST_NAMED]
            cycles.append([*cycle, "..."] if len(path) - depth_of[id] > _MOST_NAMED else cycle)
        elif id in by_id and id not in placed:
            depth_of[id] = len(path)
            path.append(id)
            unvisited.append(iter(dict.fromkeys(by_id[id].depends_on)))
    return SliceOrder(tuple(placed.values()), cycles)
