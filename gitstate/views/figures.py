"""The one read model of how the queue stands. `status` and the board both take their figures from it."""

import hashlib
import sqlite3
import time
from contextlib import suppress
from typing import NamedTuple

import msgspec

from gitstate.actions.envelope import Document
from gitstate.actions.gone import gone
from gitstate.actions.landings import reverted
from gitstate.actions.workspace import Workspace
from gitstate.model import schedule
from gitstate.model.schedule import DeadEnd
from gitstate.model.task import PROPOSAL, Task
from gitstate.model.usage import Usage
from gitstate.model.values import State
from gitstate.store import search
from gitstate.store.statistics import Recent, closed_count, landed_since
from gitstate.views.activity import running

_DAY = 24 * 3600
_MOST_CYCLES = 20


class Figures(NamedTuple):
    """How many tasks stand where at one moment, and what they have cost. Tasks are named by key."""

    counts: dict[State, int]
    running: dict[str, Document]
    stuck: dict[str, DeadEnd]
    """The tasks whose wait for their blockers can never end."""
    needs_you: list[str]
    """Those that are stuck come first, since nothing else would bring them to mind."""
    proposed: int
    ready: int
    to_land: int
    landed: int
    closed: int
    """Completed with no change, and so not counted as landed."""
    reverted: dict[str, str]
    """Each with the commit that undid it, latest first."""
    gone: dict[str, Task]
    last_day: Recent
    usage: Usage


class _Memo(msgspec.Struct):
    version: bytes = b""
    """Of the log and the queue files."""
    waits: bytes = b""
    ends: list[DeadEnd] = []


def read_figures(workspace: Workspace) -> Figures:
    board, database = workspace.store.board, workspace.store.database
    counts, closed, stuck = board.counts(), closed_count(database), _stuck(workspace)
    under_way = {row["key"]: row for row in running(workspace)}
    has_landed = bool(counts.get("completed"))
    return Figures(
        counts,
        under_way,
        stuck,
        needing_you(workspace, list(under_way.values())),
        board.page(["idea"], PROPOSAL, False, 1, 0)[1] if counts.get("idea") else 0,
        *idle_counts(workspace, list(under_way.values())),
        counts.get("completed", 0) - closed,
        closed,
        {task.key: commit for task, commit in reverted(workspace)} if has_landed else {},
        gone(workspace) if has_landed else {},
        landed_since(database, int(time.time()) - _DAY),
        board.total_usage(),
    )


def needing_you(workspace: Workspace, under_way: list[Document]) -> list[str]:
    waiting = dict.fromkeys((*_stuck(workspace), *search.needing_a_person(workspace.store.database)))
    taken = {row["key"] for row in under_way}
    return [key for key in waiting if key not in taken]


def idle_counts(workspace: Workspace, under_way: list[Document]) -> tuple[int, int]:
    """How many tasks a free slot could start work on, and how many only wait to land."""
    return search.idle_counts(workspace.store.database, [row["key"] for row in under_way])


def _stuck(workspace: Workspace) -> dict[str, DeadEnd]:
    """The search takes in every dependency, so it is made again only when one of them has changed."""
    store = workspace.store
    stored = store.database.get("dead ends")
    memo = msgspec.msgpack.decode(stored, type=_Memo) if stored else _Memo()
    trusted = [signer.trusted for signer in store.index.signers()]
    version = _digest(store.index.tips(), store.database.get("queue"), trusted)
    if version != memo.version:
        waits = store.board.waits()
        memo = _Memo(
            version, _digest(waits), memo.ends if _digest(waits) == memo.waits else _dead_ends(waits)
        )
        with suppress(sqlite3.OperationalError):  # As on a full disk.
            store.database.set("dead ends", msgspec.msgpack.encode(memo))
    keys = search.keys_of(store.database, [end.id for end in memo.ends]) if memo.ends else {}
    return {keys[end.id]: end for end in memo.ends if end.id in keys}


def _digest(*values: object) -> bytes:
    return hashlib.sha1(msgspec.msgpack.encode(values), usedforsecurity=False).digest()


def _dead_ends(waits: list[tuple[str, str, State]]) -> list[DeadEnd]:
    """One search finds one cycle, so each is cut in turn to find the next."""
    found = latest = schedule.dead_ends(waits)
    for _ in range(_MOST_CYCLES):
        cut = {end.id for end in latest if not end.command}
        if not cut:
            break
        waits = [wait for wait in waits if wait[0] not in cut]
        latest = [end for end in schedule.dead_ends(waits) if not end.command]
        found = [*found, *latest]
    return found
