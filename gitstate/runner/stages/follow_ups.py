"""Entries that a session adds to a queue file. Left to queue their own work, agents may never stop."""

import hashlib
from collections.abc import Sequence

from gitstate.actions.transact import log_new
from gitstate.model.events import Created
from gitstate.model.names import slug
from gitstate.model.task import PROPOSAL
from gitstate.model.values import Definition
from gitstate.runner.job import Job
from gitstate.sources.tasksmd.entries import Entry


def may_stay_in_queue(job: Job) -> bool:
    """Whether they land with the change. A pull request leaves queue files alone."""
    return _are_worked(job) and job.run.config.way.edits_queue


def log(job: Job, entries: Sequence[Entry]) -> None:
    """As proposals for a person to accept, unless agents may queue work. A fix session adds none twice."""
    store, is_worked = job.run.store, _are_worked(job)
    labels = {} if is_worked else PROPOSAL | {"proposed-by": job.task.id}
    since = job.run.target.tip()
    events = {}
    for entry in entries:
        key = hashlib.sha256(f"{job.task.key}\0{entry.title}".encode(errors="replace")).hexdigest()[:16]
        id = f"{slug(store.redact(entry.title))}-{key[:6]}"
        definition = Definition(entry.title, entry.block, None, entry.tags, labels, entry.blocked_by)
        if not store.index.task(key):
            events[key] = Created(id, definition, "implement" if is_worked else "idea", since, task=key)
    if events:
        log_new(job.run.workspace, list(events.values()))


def _are_worked(job: Job) -> bool:
    return job.task.is_sweep or job.run.settings.follow_ups == "run"
