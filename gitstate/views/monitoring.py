"""A moment of the work: every slot on every machine, the landing train, and what comes next."""

import time
from collections.abc import Iterator, Mapping
from itertools import islice

import msgspec

from gitstate.actions.changes import ChangeWatcher
from gitstate.actions.envelope import Document
from gitstate.actions.settle import refresh
from gitstate.actions.transcripts import transcripts
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.model.task import Task
from gitstate.store import refs
from gitstate.store.leases import MISSED_HEARTBEATS, Lease
from gitstate.views.activity import running
from gitstate.views.figures import idle_counts, needing_you
from gitstate.views.run_notices import run_notices
from gitstate.views.slot_phases import WAITING_FOR_SESSIONS, WAITING_TO_CHECK

QUEUE_SHOWN = 20
_POLL_SECONDS = 0.5
_FETCH_SECONDS = 20
_PHASES = {
    "specify": "plan",
    "specification_review": "plan review",
    "automated_review": "review",
    "fix_verification_failure": "fix",
    "fix_automated_review_findings": "fix",
    "fix_human_review_findings": "fix",
    "merge": "land",
}


def snapshots(
    workspaces: Mapping[str, Workspace], interval: float, *, fetch: bool = False
) -> Iterator[dict[str, Document]]:
    """Yields the state of each workspace: now, on any change, and after each interval.

    An idle one is not read again.
    """
    changes = {name: ChangeWatcher(workspace) for name, workspace in workspaces.items()}
    changed, current = set(workspaces), dict[str, Document]()
    next_fetch, errors = time.monotonic(), dict[str, str]()
    while True:
        if fetch and time.monotonic() >= next_fetch:
            errors = {name: _fetch(workspace) for name, workspace in workspaces.items()}
            changed, next_fetch = set(workspaces), time.monotonic() + max(_FETCH_SECONDS, interval)
        for name, workspace in workspaces.items():
            if name in changed:
                refresh(workspace)
            if name in changed or current[name]["slots"]:
                current[name] = _snapshot(workspace) | {"fetch_error": errors.get(name) or None}
        yield dict(current)
        due, changed = time.monotonic() + interval, set()
        while not changed and (left := due - time.monotonic()) > 0:
            time.sleep(min(left, _POLL_SECONDS))
            changed = {name for name, watcher in changes.items() if watcher.wait(0)}


def _fetch(workspace: Workspace) -> str:
    """Why it failed, or nothing."""

    try:
        if workspace.settings.remote:
            workspace.open_remote().fetch()
    except GrindError as error:
        return str(error)
    return ""


def _snapshot(workspace: Workspace) -> Document:
    board = workspace.store.board
    tasks = running(workspace)
    taken = {task["key"] for task in tasks}
    to_land, _ = board.page(["merge"], {}, False, QUEUE_SHOWN, 0)
    queue = (task for task in board.ready() if task.key not in taken and task.state != "merge")
    return {
        "target": workspace.target,
        "counts": board.counts(),
        "ready": idle_counts(workspace, tasks)[0],
        "needs_you_total": len(needing_you(workspace, tasks)),
        "usage": msgspec.structs.asdict(board.total_usage()),
        "bulletins": run_notices(workspace),
        "slots": _slots(workspace, tasks),
        "train": [
            _brief(task) | {"is_moving": task.key in taken, "waits_for": task.deferred or hold or None}
            for task, hold in to_land
        ],
        "queue": [_brief(task) for task in islice(queue, QUEUE_SHOWN)],
    }


def _slots(workspace: Workspace, tasks: list[Document]) -> list[Document]:
    """This clone's slots, and then with no number each task that waits for one or is on another machine."""
    rows = []
    for task in tasks:
        is_in_train = task["state"] == "merge" and task["slot"] is None
        if not is_in_train and (lease := workspace.lease_on(task["key"])):
            shown = task | {"phase": _phase(workspace, task)}
            rows.append(_slot(workspace, lease, task["slot"]) | {"task": shown})
    busy = {row["slot"] for row in rows}
    idle = (lease for lease in workspace.leases.slots_here() if lease.slot not in busy)
    rows += [_slot(workspace, lease, lease.slot) | {"task": None} for lease in idle]
    return sorted(rows, key=lambda row: (row["slot"] is None, row["slot"], row["host"], row["clone"]))


def _slot(workspace: Workspace, lease: Lease, number: int | None) -> Document:
    heartbeat = workspace.leases.last_heartbeat(lease)
    is_late = time.time() - heartbeat > MISSED_HEARTBEATS * lease.interval
    return {
        "host": lease.host,
        "clone": lease.writer,
        "slot": number,
        "is_for_checks": number is not None and number >= refs.CHECK_OFFSET,
        "heartbeat": heartbeat,
        "liveness": "stale" if is_late and not workspace.leases.is_local(lease) else "live",
    }


def _phase(workspace: Workspace, task: Document) -> str:
    """The log learns of a step when it ends. On this machine, its transcript shows it from its start."""
    phase = _PHASES.get(task["state"], str(task["state"]))
    if not task["is_local"]:
        return phase
    if task["slot"] is None:
        return f"waiting to {phase}"
    if task["step"] in (WAITING_FOR_SESSIONS, WAITING_TO_CHECK):
        return "waiting to verify"
    newest = transcripts(workspace, task["key"])[-1:]
    return newest[0].purpose if newest and newest[0].started >= task["since"] else phase


def _brief(task: Task) -> Document:
    return {"id": task.id, "title": task.definition.title, "priority": task.definition.priority}
