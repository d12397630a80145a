"""Where the time went. Each run leaves its figures on its machine, and the log tells the waits for people."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import get_args

import msgspec

from gitstate.actions.envelope import Document
from gitstate.actions.workspace import Workspace
from gitstate.files import read_if_present, write_atomically
from gitstate.model.task import Task
from gitstate.model.time_use import RunTimes, Use, advise, may_have_waited, seconds_with_people
from gitstate.store import codec

_RUNS_KEPT = 30


def keep(workspace: Workspace, times: RunTimes) -> None:
    with suppress(OSError), workspace.store.locked():  # A full disk must not cost the run its summary.
        write_atomically(_path(workspace), msgspec.json.encode([*kept(workspace), times][-_RUNS_KEPT:]))


def kept(workspace: Workspace) -> list[RunTimes]:
    """The latest runs, oldest first."""
    try:
        return msgspec.json.decode(read_if_present(_path(workspace)) or b"[]", type=list[RunTimes])
    except msgspec.DecodeError:
        return []


def waited_for_people(workspace: Workspace, tasks: Iterable[Task], since: float) -> float:
    histories = (workspace.store.index.history(task.key) for task in tasks if may_have_waited(task))
    events = (
        [event for item in items if item.status == "applied" and (event := codec.decode(item.fields))]
        for items in histories
    )
    return seconds_with_people(events, since, int(time.time()))


def time_spent(runs: Sequence[RunTimes], people: float) -> Document:
    """The advice is for the latest run, since the settings may have changed before it."""
    spent = {use: round(sum(run.spent.get(use, 0) for run in runs), 3) for use in get_args(Use)}
    advice = advise(max(runs, key=lambda run: run.started)) if runs else None
    return spent | {"people": round(people, 3), "runs": len(runs), "advice": msgspec.to_builtins(advice)}


def _path(workspace: Workspace) -> Path:
    return workspace.folder / "run-times.json"
