"""A task's record for sharing. Only what is named here goes in: no finding, command, log, prompt or model."""

import os
import re
import time
from collections import Counter
from pathlib import Path

import msgspec

from gitstate.actions.envelope import Document, timestamp
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.model import events as e
from gitstate.model import failure_stats
from gitstate.model.sanitizing import Sanitizer
from gitstate.model.slices import Slice
from gitstate.model.task import Task
from gitstate.store.slices import read_slices

SCHEMA = "git-grind.report.v1"
_LABEL = re.compile(r"^([ \t]*(?:[-*+] )?)\*\*([^*:\n]+)(?:\*\*:|:\*\*)", re.MULTILINE)


def report(workspace: Workspace, task: Task, *, planning_only: bool) -> Document:
    clean = Sanitizer(workspace.store.redact)
    events = workspace.store.index.applied(task.key, "specified", "session_ended", *failure_stats.KINDS)
    # Slices that were added later are a review's findings, word for word.
    planned = next((x.slices for x in reversed(events) if isinstance(x, e.Specified)), ())
    document: Document = {
        "schema": SCHEMA,
        "mode": "planning-only" if planning_only else "full",
        "generated_at": timestamp(int(time.time())),
        "id": clean(task.id),
        "title": clean(task.definition.title),
        "planning": {
            "priority": task.definition.priority,
            "description": clean(_description(task)),
            "plan": clean(task.plan),
            "slices": [_planned(part, planned, clean) for part in planned],
        },
    }
    if not planning_only:
        document["state"] = task.state
        document["implementation"] = _implementation(workspace, task, events, planned, clean)
        document["outcome"] = _outcome(task, clean)
    return document | {"redactions": dict(sorted((+clean.counts).items()))}


def refuse_secrets(workspace: Workspace, text: str) -> None:
    """The last look at a finished report, as its reader will see it."""
    for reading in (text, text.replace("\\", "")):
        if workspace.store.redact(reading) != reading:
            raise GrindError("the report would still hold a credential; take it out with: git grind edit")


def save(path: Path, text: str, *, force: bool) -> None:
    if os.path.lexists(path) and not force:
        raise GrindError(f"{path} exists; choose another path, or replace it with --force")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{text}\n", encoding="utf-8")


def _description(task: Task) -> str:
    """A queue entry's title stands above it already, and the bold of its labels would show as text."""
    text = task.definition.description
    return _LABEL.sub(r"\1\2:", text.partition("\n")[2]) if task.definition.source else text


def _planned(part: Slice, planned: tuple[Slice, ...], clean: Sanitizer) -> Document:
    return {
        "title": clean(part.title),
        "goal": clean(part.goal),
        "after": [number for number, other in enumerate(planned, 1) if other.id in part.depends_on],
        "expected_files": list(filter(None, map(clean, part.expected_files))),
    }


def _implementation(
    workspace: Workspace, task: Task, events: list[e.Event], planned: tuple[Slice, ...], clean: Sanitizer
) -> Document:
    records = {record.slice.id: record for record in read_slices(workspace.store, task)}
    sessions = [event for event in events if isinstance(event, e.SessionEnded)]
    progress = [records.pop(part.id, None) for part in planned]
    return {
        "slices": [
            {"status": x.status if x else "removed", "summary": clean(x.summary) if x else ""}
            for x in progress
        ],
        "rework_slices": len(records),
        "rework_rounds": sum(map(failure_stats.is_rework, events)),
        "sessions": len(sessions),
        "seconds": sum(session.seconds for session in sessions) if sessions else None,
        "usage": msgspec.structs.asdict(task.usage),
    }


def _outcome(task: Task, clean: Sanitizer) -> Document:
    result, landing = task.verification, task.landing
    return {
        "verification": result and {"passed": result.passed, "reported": result.reported},
        "reviews": [
            {
                "reviewer": review.reviewer,
                "approved": review.approved,
                "is_current": bool(task.change and review.change == task.change.id),
                "summary": clean(review.summary),
                "findings": dict(Counter(clean(x.severity) or "unrated" for x in review.findings)),
            }
            for review in task.reviews.values()
        ],
        "blocked_at": task.block and clean(task.block.stage),
        "pull_request": task.pull_request and clean(task.pull_request.url),
        "landing": landing
        and {
            "commit": landing.commit[:12],
            "target": clean(landing.target),
            "at": timestamp(landing.at),
            "bypassed": landing.bypassed,
        },
    }
