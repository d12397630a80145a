"""Changing the slices of a plan that are still to do."""

from typing import Annotated

from gitstate.actions.envelope import Document, current
from gitstate.actions.guards import idle_task
from gitstate.actions.lookup import find
from gitstate.actions.requests import OnTask, doc
from gitstate.actions.tasks import Escalate, escalated
from gitstate.actions.transact import record
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError, UsageError
from gitstate.model import events as e
from gitstate.model.apply import apply
from gitstate.model.slices import Slice
from gitstate.model.task import Task
from gitstate.store.slices import SliceRecord, read_slices
from gitstate.store.work import save_work, saved_work


class OnSlice(OnTask, kw_only=True):
    """A request about one slice of a task's plan."""

    slice: Annotated[str, doc("The slice's id, or a unique prefix of it.")]


class Block(OnSlice, kw_only=True):
    """The request of `slice block`."""

    reason: Annotated[str, doc("What a person has to settle.")]


def block(workspace: Workspace, request: Block) -> Document:
    """Report that a slice cannot go on without a person."""
    task = find(workspace, request.id).task
    stage = f"slice {_pending(workspace, task, request.slice).id}"
    return escalated(workspace, Escalate(id=task.key, stage=stage, reason=request.reason))


def remove(workspace: Workspace, request: OnSlice) -> Document:
    """Take a pending slice out of the plan."""
    return _drop(workspace, request, skipped=False)


def skip(workspace: Workspace, request: OnSlice) -> Document:
    """Leave a pending slice undone, but in the plan for the record."""
    return _drop(workspace, request, skipped=True)


class Move(OnSlice, kw_only=True):
    """The request of `slice move`."""

    before: Annotated[str, doc("The slice to put it in front of.")] = ""
    after: Annotated[str, doc("The slice to put it behind.")] = ""


def move(workspace: Workspace, request: Move) -> Document:
    """Change when a pending slice is worked."""
    if bool(request.before) == bool(request.after):
        raise UsageError("say where to, with either --before or --after")
    task = idle_task(workspace, request.id)
    part = _pending(workspace, task, request.slice)
    anchor = _pending(workspace, task, request.before or request.after).id
    if anchor == part.id:
        raise UsageError(f"{part.id} cannot be moved relative to itself")
    others = [id for id in task.slices.pending if id != part.id]
    place = others.index(anchor) + bool(request.after)
    if needed := set(part.depends_on).intersection(others[place:]):
        raise GrindError(f"{part.id} depends on {min(needed)}, so it cannot come before it")
    if needing := set(_dependants(workspace, task, part.id)).intersection(others[:place]):
        raise GrindError(f"{min(needing)} depends on {part.id}, which so cannot come after it")
    return _record(workspace, task, e.SliceMoved(part.id, others[place] if place < len(others) else ""))


def find_slice(workspace: Workspace, task: Task, name: str) -> SliceRecord:
    """The task's slice that has this id, or whose id alone starts so."""
    records = read_slices(workspace.store, task)
    matches = [item for item in records if item.slice.id == name] or [
        item for item in records if item.slice.id.startswith(name)
    ]
    if len(matches) == 1:
        return matches[0]
    ids = [item.slice.id for item in matches or records]
    listed = ", ".join(ids[:8]) + (", ..." if len(ids) > 8 else "")
    if matches:
        raise GrindError(f"{name} could mean {listed}; give more of the slice's id")
    raise GrindError(f"{task.id} has no slice {name}; it has {listed or 'no slices at all'}")


def _drop(workspace: Workspace, request: OnSlice, *, skipped: bool) -> Document:
    task = idle_task(workspace, request.id)
    id = _pending(workspace, task, request.slice).id
    if dependants := _dependants(workspace, task, id):
        raise GrindError(f"{id} is needed by {', '.join(dependants[:8])}; remove or skip what needs it first")
    return _record(workspace, task, e.SliceDropped(id, skipped))


def _pending(workspace: Workspace, task: Task, name: str) -> Slice:
    found = find_slice(workspace, task, name)
    if found.status != "pending":
        raise GrindError(f"slice {found.slice.id} is {found.status}; only a pending slice can be changed")
    return found.slice


def _dependants(workspace: Workspace, task: Task, id: str) -> list[str]:
    records = read_slices(workspace.store, task)
    return [item.slice.id for item in records if item.status == "pending" and id in item.slice.depends_on]


def _record(workspace: Workspace, task: Task, event: e.Event) -> Document:
    if task.untrusted:
        raise GrindError(f"{task.id} was started by an unknown key; claim it first")
    edits = apply(task, event).next_slice != task.next_slice and _edits_in_progress(workspace, task)
    if not edits:
        return current(workspace, record(workspace, task, event)) | {"notices": []}
    if task.branch or task.change:
        after, fate = record(workspace, task, event), "stay in the task's saved work"
    else:  # Or they would pass for the work of the slice that comes next now.
        snapshot, start = edits
        tree = workspace.repository.resolve(f"{start}^{{tree}}")
        after = record(
            workspace, task, event, companions=lambda _: [save_work(workspace.store, task.key, start, tree)]
        )
        fate = f"are taken out of its work. Until the task lands, they are in: git show {snapshot[:12]}"
    return current(workspace, after) | {"notices": [f"edits already made for slice {task.next_slice} {fate}"]}


def _edits_in_progress(workspace: Workspace, task: Task) -> tuple[str, str] | None:
    """Their snapshot, and the commit that the slice began at."""
    saved, checkpoint = saved_work(workspace.store, task.key), task.slices.checkpoint
    if not saved:
        return None
    commits = saved.snapshot, checkpoint.commit if checkpoint else saved.base
    return (
        commits
        if len({workspace.repository.resolve(f"{commit}^{{tree}}") for commit in commits}) > 1
        else None
    )
