"""Short names for what a person was shown, so that their action is refused once that has changed."""

import hashlib

import msgspec

from gitstate.actions.lookup import find
from gitstate.actions.steering import Runs, runs_now
from gitstate.actions.workspace import Workspace
from gitstate.model.apply import Refused
from gitstate.model.task import Task


def of_task(task: Task) -> str:
    """Covers its state, text, plan, change and question. A claim, a session or a clean rebase keeps it."""
    text, slices = task.definition, task.slices
    return _digest(
        (task.key, task.state, task.held, task.stops, task.reopenings),
        (text.title, text.description, text.priority),
        (task.plan, task.plan_id, slices.plans, slices.pending, slices.unapproved),
        (task.change and task.change.id, task.screened, task.landing and task.landing.commit),
        (task.block, task.failures, task.has_weakened_check()),
        (task.clashes, task.withdrawn_from),
    )


def of_runs(runs: Runs) -> str:
    """Covers which runs are live, and whether they are paused."""
    return _digest(sorted(runs.hosts), runs.is_paused)


def of_start(runs: Runs, command: str) -> str:
    """Covers the runs, and the command line that was offered to start another."""
    return _digest(of_runs(runs), command)


def require_task(workspace: Workspace, name: str, seen: str) -> None:
    task = find(workspace, name).task
    if of_task(task) != seen:
        raise Refused(f"{task.id} has changed since you saw it, so nothing was done. Look at it again")


def require_runs(workspace: Workspace, seen: str) -> None:
    if of_runs(runs_now(workspace)) != seen:
        raise Refused("a run has started, ended or been paused since you looked, so nothing was done")


def _digest(*facts: object) -> str:
    # Agents write much of this, so it must be a hash that they cannot steer.
    return hashlib.sha256(msgspec.msgpack.encode(facts)).hexdigest()[:24]
