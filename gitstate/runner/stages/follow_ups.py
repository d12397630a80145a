"""Work that a session proposes, in its answer or in a queue file.

Left to queue their own work, agents may never stop.
"""

import hashlib
from collections.abc import Sequence

from msgspec.structs import replace

from gitstate.actions.transact import log_new
from gitstate.agents.answers import FollowUp
from gitstate.model.events import Created
from gitstate.model.names import slug
from gitstate.model.task import PROPOSAL
from gitstate.model.text import safe, shortened
from gitstate.model.values import Definition
from gitstate.runner.job import Job
from gitstate.sources.tasksmd.entries import Entry

_MOST_ANSWERED = 10


def may_stay_in_queue(job: Job) -> bool:
    """Whether they land with the change. A pull request leaves queue files alone."""
    return _are_worked(job) and job.run.config.destination.edits_queue


def log(job: Job, entries: Sequence[Entry]) -> None:
    """Logs the entries that a session added: as proposals for a person, unless agents may queue work."""
    definitions = [Definition(x.title, x.block, tags=x.tags, blocked_by=x.blocked_by) for x in entries]
    _log(job, definitions, is_worked=_are_worked(job))


def log_answered(job: Job, follow_ups: Sequence[FollowUp]) -> None:
    """Logs the follow-ups in a session's answer.

    They follow the task, so one that is queued waits for it.
    """
    is_worked, redact = job.run.settings.follow_ups == "run", job.run.store.redact
    after = (job.task.id,) if is_worked and not job.task.is_sweep else ()
    definitions = [
        Definition(shortened(redact(safe(x.title)), 200), safe(x.details), blocked_by=after)
        for x in follow_ups[:_MOST_ANSWERED]
    ]
    _log(job, [definition for definition in definitions if definition.title], is_worked=is_worked)


def _log(job: Job, definitions: Sequence[Definition], *, is_worked: bool) -> None:
    """A fix session adds none twice."""
    if not definitions:
        return
    store, since = job.run.store, job.run.target.tip()
    labels = {} if is_worked else PROPOSAL | {"proposed-by": job.task.id}
    events = {}
    for definition in definitions:
        title = definition.title
        key = hashlib.sha256(f"{job.task.key}\0{title}".encode(errors="replace")).hexdigest()[:16]
        id = f"{slug(store.redact(title))}-{key[:6]}"
        if not store.index.task(key):
            labelled = replace(definition, labels=labels)
            events[key] = Created(id, labelled, "implement" if is_worked else "idea", since, task=key)
    if events:
        log_new(job.run.workspace, list(events.values()))


def _are_worked(job: Job) -> bool:
    return job.task.is_sweep or job.run.settings.follow_ups == "run"
