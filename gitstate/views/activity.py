"""What is being worked right now, on every machine that shares the queue."""

from gitstate.actions.envelope import Document
from gitstate.actions.workspace import Workspace
from gitstate.store import refs


def running(workspace: Workspace) -> list[Document]:
    if not any("/locks/task/" in ref for ref in workspace.store.refs):
        return []
    rows = []
    for key, lease in workspace.leases.live(refs.TASK_LOCKS):
        if card := workspace.store.board.card(key):
            task = card.task
            rows.append(
                {
                    "id": task.id,
                    "key": key,
                    "title": task.definition.title,
                    "state": task.state,
                    "holder": lease.holder,
                    "host": lease.host,
                    "slot": lease.slot,
                    "since": lease.heartbeat,
                    "heartbeat": workspace.leases.last_heartbeat(lease),
                    "is_local": workspace.leases.is_local(lease),
                    "slice": task.next_slice,
                    "slices_done": task.slices.completed,
                    "slices_left": len(task.slices.pending),
                    "cost_usd": task.usage.cost_usd,
                }
            )
    return rows
