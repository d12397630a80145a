"""A task's slices in full, gathered from its events."""

from typing import NamedTuple

from gitstate.model import events as e
from gitstate.model.slices import Slice, SliceStatus
from gitstate.model.task import Task
from gitstate.store.store import Store

_KINDS = ("specified", "slices_added", "slice_approved", "slice_completed", "slice_dropped")


class SliceRecord(NamedTuple):
    """A slice's definition, with what has become of it."""

    slice: Slice
    status: SliceStatus = "pending"
    summary: str = ""
    commit: str = ""
    approved_by: str = ""
    reported: bool = False
    """It was done outside a run, so we have not run its checks."""


def read_slices(store: Store, task: Task) -> list[SliceRecord]:
    """A task's slices: those that are settled, then the pending ones in the order of work."""
    records: dict[str, SliceRecord] = {}
    for event in store.index.applied(task.key, *_KINDS):
        match event:
            case e.Specified():
                records = {part.id: SliceRecord(part) for part in event.slices}
            case e.SlicesAdded():
                records |= {part.id: SliceRecord(part) for part in event.slices}
            case e.SliceApproved():
                records[event.slice] = records[event.slice]._replace(approved_by=event.by)
            case e.SliceCompleted():
                commit = event.checkpoint.commit if event.checkpoint else ""
                records[event.slice] = records[event.slice]._replace(
                    status="completed", summary=event.summary, commit=commit, reported=event.reported
                )
            case e.SliceDropped(skipped=True):
                records[event.slice] = records[event.slice]._replace(status="skipped")
    settled = [record for record in records.values() if record.status != "pending"]
    return settled + [records[id] for id in task.slices.pending if id in records]
