"""What landed, what needs a person, and what it cost."""

import msgspec

from gitstate.actions.envelope import Document, timestamp
from gitstate.actions.queries import notices
from gitstate.actions.workspace import Workspace
from gitstate.model import guidance
from gitstate.model.task import Task
from gitstate.store import refs

SHOWN = 8


def overview(workspace: Workspace) -> Document:
    board = workspace.store.board
    has_locks = any(ref.startswith(refs.TASK_LOCKS) for ref in workspace.store.refs)
    running = [
        {
            "id": card.task.id,
            "title": card.task.definition.title,
            "state": card.task.state,
            "holder": lease.holder,
            "slot": lease.slot,
        }
        for key, lease in (workspace.leases.live(refs.TASK_LOCKS) if has_locks else ())
        if (card := board.card(key))
    ]
    waiting, waiting_count = board.needing_a_person(SHOWN)
    landed, _ = board.page(["completed"], {}, True, SHOWN, 0)
    usage = board.total_usage()
    return {
        "target": workspace.target,
        "counts": board.counts(),
        "ready": board.ready_count(),
        "running": running,
        "landed": [_landed(card.task) for card in landed],
        "needs_you": [need(workspace, card.task) for card in waiting],
        "needs_you_total": waiting_count,
        "usage": msgspec.structs.asdict(usage),
        "notices": notices(workspace),
    }


def need(workspace: Workspace, task: Task) -> Document:
    """What a person is asked for, and the command that answers."""
    if task.block:
        reason, command = task.block.reason, guidance.commands(task, workspace.target_of(task))[:1]
    elif task.deferred:
        reason, command = task.deferred, ["git grind run"]
    elif task.awaits_rework_order():
        reason, command = "auto-fix is off", [guidance.command_line(task, "rework")]
    else:
        subject = "plan" if task.state == "specification_review" else "change"
        reason, command = f"its {subject} waits for approval", [guidance.command_line(task, "approve")]
    return {
        "id": task.id,
        "title": task.definition.title,
        "state": task.state,
        "reason": reason,
        "command": "".join(command),
    }


def _landed(task: Task) -> Document:
    assert task.landing
    landing = task.landing
    return {
        "id": task.id,
        "title": task.definition.title,
        "commit": landing.commit,
        "at": timestamp(landing.at),
        "cost_usd": task.usage.cost_usd,
    }
