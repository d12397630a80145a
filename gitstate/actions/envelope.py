"""The document that every command and tool about a task returns."""

from datetime import UTC, datetime
from typing import Any

import msgspec

from gitstate.actions.gone import is_gone
from gitstate.actions.stacks import stands_on
from gitstate.actions.workspace import Workspace
from gitstate.model import guidance
from gitstate.model.task import Task
from gitstate.model.workflow import next_action
from gitstate.store.board import Card
from gitstate.store.index import HistoryItem
from gitstate.store.slices import read_slices

Document = dict[str, Any]


def envelope(
    workspace: Workspace, card: Card, *, with_history: bool = True, gone: bool | None = None
) -> Document:
    """The document that describes a task, and what to do next with it.

    A caller with many tasks says whether the landing is `gone`, having asked once for all of them.
    """
    task, target = card.task, workspace.target_of(card.task)
    definition, source = task.definition, task.definition.source
    gone = is_gone(workspace, task) if gone is None else gone
    facts: Document = {
        "id": task.id,
        "title": definition.title,
        "description": definition.description,
        "priority": definition.priority,
        "tags": definition.tags,
        "labels": definition.labels,
        "blocked_by": definition.blocked_by,
        "stands_on": [footing._asdict() for footing in stands_on(workspace, task)],
        "claimed_by": task.claim.holder if task.claim else (source and source.claimed_by) or None,
        "file": source and source.path,
        "hold": (task.is_open and card.hold) or None,
        "plan": task.plan or None,
        "gates": task.gates
        | ({"human_review": task.gate("human_review")} if task.needs_human_review() else {}),
        "failures": task.failures,
        "attempts": task.failures.get("attempts", 0),
        "target": task.target or None,
        "worktree": task.worktree or None,
        "branch": task.branch or None,
        "change": task.change,
        **what_was_said(task),
        "screened": task.screened,
        "waivers": task.waivers,
        "set_aside": task.set_aside,
        "verification": task.verification,
        "audit": task.audit,
        "reviews": task.reviews,
        "blocked": task.block,
        "pull_request": task.pull_request,
        "landing": task.landing,
        "gone": gone,
        "sessions": task.sessions,
        "usage": msgspec.structs.asdict(task.usage),
        "created_at": (task.created_at and timestamp(task.created_at)) or None,
        "updated_at": (task.updated_at and timestamp(task.updated_at)) or None,
    }
    whereabouts: guidance.Whereabouts = "gone" if gone else ""
    if with_history:  # A list reads the same in every clone that has the same branch.
        whereabouts = whereabouts or _whereabouts(workspace, task)
        facts |= {
            "rounds": task.handover.rounds,
            "lessons": task.handover.lessons,
            "slices": _slices(workspace, task),
            "history": [_history_item(item) for item in workspace.store.index.history(task.key)],
        }
    return {
        "task": msgspec.to_builtins(facts),
        "state": task.state,
        "instruction": {"state": task.state, "action": next_action(task)},
        "message": guidance.message(task, target, card.hold, whereabouts),
        "commands": guidance.commands(task, target, whereabouts),
    }


def what_was_said(task: Task) -> Document:
    """What its sessions want a person to know."""
    return {
        "summary": task.handover.summary or None,
        "concerns": list(task.handover.concerns),
        "no_change": (task.change and task.change.no_change) or None,
    }


def current(workspace: Workspace, task: Task, preface: str = "") -> Document:
    """The envelope of a task that has just been written to."""
    document = envelope(workspace, workspace.store.board.card(task.key) or Card(task, ""))
    return document | {"message": f"{preface}\n{document['message']}"} if preface else document


def timestamp(seconds: object) -> str | None:
    if not isinstance(seconds, int) or not 0 <= seconds < 2**36:
        return None
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def is_landed_here(workspace: Workspace, task: Task) -> bool:
    """Whether this clone has the landed commit. Another machine's comes only once pushed and fetched."""
    landing = task.landing
    return not (landing and workspace.settings.remote and not workspace.repository.resolve(landing.commit))


def landed_subject(workspace: Workspace, task: Task) -> str:
    """The first line of the landed commit, or the task's title if this clone lacks that commit."""
    message = workspace.repository.message(task.landing.commit) if task.landing else ""
    return message.partition("\n")[0] or task.definition.title


def _whereabouts(workspace: Workspace, task: Task) -> guidance.Whereabouts:
    if not task.is_open:
        return "" if is_landed_here(workspace, task) else "elsewhere"
    if workspace.has_work(task):
        return "saved"
    return "elsewhere" if task.change else ""


def _slices(workspace: Workspace, task: Task) -> list[Document]:
    return [
        msgspec.structs.asdict(item.slice)
        | {
            "status": item.status,
            "summary": item.summary,
            "commit": item.commit,
            "approved_by": item.approved_by,
        }
        for item in (read_slices(workspace.store, task) if task.slices.plans else ())
    ]


def _history_item(item: HistoryItem) -> Document:
    details = {
        name: value
        for name, value in item.fields.items()
        if name not in ("task", "definition", "source", "slices", "entry", "replaces", "saw", "under")
    }
    return details | {"at": timestamp(details.get("at")), "by": item.author, "status": item.status}
