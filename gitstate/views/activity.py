"""What is being worked right now, on every machine that shares the queue."""

from gitstate.actions.envelope import Document
from gitstate.actions.workspace import Workspace
from gitstate.store import refs
from gitstate.views.slot_phases import phases


def running(workspace: Workspace) -> list[Document]:
    if not any("/locks/task/" in ref for ref in workspace.store.refs):
        return []
    rows, slots = [], {phase.task: (number, phase.text) for number, phase in phases(workspace).items()}
    for key, lease in workspace.leases.live(refs.TASK_LOCKS):
        if card := workspace.store.board.card(key):
            task, is_local = card.task, workspace.leases.is_local(lease)
            # Only its own machine knows which slot has a task, if any does.
            slot, step = slots.get(task.id, (None, None)) if is_local else (None, None)
            rows.append(
                {
                    "id": task.id,
                    "key": key,
                    "title": task.definition.title,
                    "state": task.state,
                    "holder": lease.holder,
                    "host": lease.host,
                    "slot": slot,
                    "is_for_checks": slot is not None and slot >= refs.CHECK_OFFSET,
                    "step": step,
                    "first_slot": lease.slot,
                    "since": lease.heartbeat,
                    "heartbeat": workspace.leases.last_heartbeat(lease),
                    "is_local": is_local,
                    "slice": task.next_slice,
                    "slices_done": task.slices.completed,
                    "slices_left": len(task.slices.pending),
                    "cost_usd": task.usage.cost_usd,
                }
            )
    return rows
