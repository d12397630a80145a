"""Work that was made on top of another task's, which then did not land in that form.

Its difference from that base is not cleanly its own. A line that both tasks changed carries the other's edit,
and what both wanted is missing from it.
"""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from gitstate.actions.stacks import versions
from gitstate.agents.prompt import quoted, section
from gitstate.model import events as e
from gitstate.model.messages import TASK_TRAILER
from gitstate.model.task import Task
from gitstate.model.values import Change
from gitstate.runner.job import Job
from gitstate.store.trees import differences
from gitstate.store.work import saved_work

_WARNING = (
    "The work so far was made on top of the work of {id}, which has since been changed, dropped or held "
    "back. `git show {commit}` shows that work as it was. Bring back no part of it that HEAD lacks, even "
    "where it is on this task's side of a conflict. Put in whatever this task's own goal still needs."
)
_FOR_REVIEWER = (
    "This change was made on top of other work, which has since been changed, dropped or held back. "
    "Reject it if it brings in a part of that work which its own task does not need."
)
_STAGE = "lost footing"
_MOST_NAMED = 10


class Overlap(NamedTuple):
    """Files of a change in which another task's lost edits may have come along."""

    id: str
    commit: str
    """The lost work."""
    paths: tuple[str, ...]

    def describe(self) -> str:
        paths = ", ".join(self.paths[:_MOST_NAMED])
        return f"{paths} may hold edits of {self.id} that did not land (git show {self.commit[:12]})"


def task_of(job: Job, commit: str) -> Task | None:
    """The task that a commit's trailer names."""
    label, lines = f"{TASK_TRAILER}: ", job.run.repository.message(commit).splitlines()
    id = next((line.removeprefix(label) for line in reversed(lines) if line.startswith(label)), "")
    return next(iter(job.run.store.index.tasks_with_id(id)), None) if id else None


def lost_owner(job: Job, base: str, onto: str) -> Task | None:
    """The other task whose work is the commit `base`, unless `onto` has that same work."""
    owner = _owner_outside(job, base, onto)
    return owner if owner and _is_lost(job, owner, base, onto) else None


def overlaps(job: Job, change: Change, onto: str) -> list[Overlap]:
    """Where the change shares files with work under it, at any depth, whose edits `onto` lacks."""
    found, commit, resolve = [], change.base, job.run.repository.resolve
    while commit and resolve(commit) and (owner := _owner_outside(job, commit, onto)):
        known = (x.base for x in versions(job.run.workspace, owner) if x.commit == commit)
        below = next(known, "") or resolve(f"{commit}^")
        if below and _is_lost(job, owner, commit, onto):
            shared = _files(job, below, commit)
            if change.commit and resolve(change.commit):
                shared &= _files(job, change.base, change.commit)
            if paths := sorted(x for x in shared if not _has_edit(job, x, below, commit, onto)):
                found.append(Overlap(owner.id, commit, tuple(paths)))
        commit = below
    return found


def overlaps_for_reviewer(job: Job) -> str:
    listed = quoted("\n".join(item.describe() for item in _past_overlaps(job)))
    return section("What it stood on is gone", listed and f"{_FOR_REVIEWER}\n\n{listed}")


def hold_if_unreviewed(job: Job) -> bool:
    """Blocks work that may carry lost edits and that nobody has reviewed since. True if it did."""
    task = job.task
    is_seen = task.approved_by("agent") or task.approved_by("human") or job.policy.lands == "request"
    if is_seen or job.policy.force or task.state != "merge":
        return False
    held = job.run.store.index.applied(task.key, "escalated")
    told = [x.reason for x in held if isinstance(x, e.Escalated) and x.stage == _STAGE]
    new = [x for x in _past_overlaps(job) if not any(x.commit[:12] in reason for reason in told)]
    if new:
        found = "; ".join(item.describe() for item in new)
        advice = (
            f"No review has seen that. Read it before you unblock it: git grind get {shlex.quote(task.id)}"
        )
        job.record(e.Escalated(_STAGE, f"{found}. {advice}"))
    return bool(new)


def earlier_change(job: Job, onto: str) -> Change | None:
    """The change to go back to, if a conflict was resolved against work that `onto` lacks."""
    if not lost_owner(job, job.change.base, onto):
        return None
    earlier = _before_resolving(job)
    is_usable = earlier and earlier.commit and job.run.repository.resolve(earlier.commit)
    return earlier if earlier and is_usable and not lost_owner(job, earlier.base, onto) else None


def undo_resolution(job: Job) -> None:
    """Drops a resolution against lost work, finished or not. It stays in the history of the saved work."""
    start, saved = job.start, saved_work(job.run.store, job.task.key)
    if earlier := earlier_change(job, start):
        job.revise(earlier)
    elif saved and saved.base != job.change.base and lost_owner(job, saved.base, start):
        job.revise(job.change)


def lost_footing_warning(job: Job, start: str) -> str:
    """For the prompt of a session that gets such work, where there is no earlier form to go back to."""
    work = saved_work(job.run.store, job.task.key) or job.task.change
    if not (work and (owner := lost_owner(job, work.base, start))):
        return ""
    return section("What it stood on is gone", _WARNING.format(id=owner.id, commit=work.base))


def _before_resolving(job: Job) -> Change | None:
    """The change before its last edit. None if that edit was a fix or a fresh start, which must be kept."""
    kinds = "implemented", "revised", "committed", "mended", "verified", "work_refused", "reviewed"
    was_sent_back = False
    for event in reversed(job.run.store.index.applied(job.task.key, *kinds)):
        match event:
            case e.Implemented() | e.Revised() | e.Committed() | e.Mended():
                if event.change.id != job.change.id:
                    return None if was_sent_back else event.change
                was_sent_back = not isinstance(event, e.Revised)
            case e.Verified():
                was_sent_back = was_sent_back or not event.verification.passed
            case e.Reviewed():
                was_sent_back = was_sent_back or not event.review.approved
            case _:
                was_sent_back = True
    return None


def _owner_outside(job: Job, commit: str, onto: str) -> Task | None:
    """The other task whose work is that commit, unless the commit has landed or is under `onto`."""
    owner = None if commit == onto else task_of(job, commit)
    if not owner or owner.key == job.task.key or (owner.landing and owner.landing.commit == commit):
        return None
    return None if job.run.repository.is_ancestor(commit, onto) else owner


def _is_lost(job: Job, owner: Task, commit: str, onto: str) -> bool:
    now = owner.change
    if not (now and any(x.commit == commit and x.id == now.id for x in versions(job.run.workspace, owner))):
        return True
    return not (owner.landing or owner.key in job.ahead or job.run.repository.is_ancestor(now.commit, onto))


def _files(job: Job, base: str, commit: str) -> set[str]:
    changed = (x.path for x in differences(job.run.store, base, commit) if x.old.blob or x.new.blob)
    return {path for path in changed if not job.run.workspace.queue.includes(path)}


def _has_edit(job: Job, path: str, before: str, after: str, onto: str) -> bool:
    """Whether `onto` has each line that an edit added to the file, and none that it removed."""
    read = job.run.repository.read_file
    old, new, now = (set((read(commit, path) or b"").splitlines()) for commit in (before, after, onto))
    return old != new and new - old <= now and now.isdisjoint(old - new)


def _past_overlaps(job: Job) -> list[Overlap]:
    found = (item for change in _lineage(job) for item in overlaps(job, change, job.change.base))
    return list({item.commit: item for item in found}.values())


def _lineage(job: Job) -> Iterator[Change]:
    """The forms that the change grew from, newest first. A resolution that was undone is not among them."""
    events = job.run.store.index.applied(job.task.key, "implemented", "revised", "committed", "mended")
    changes: list[Change] = []
    for event in events:
        if isinstance(event, e.Implemented):
            changes = [event.change]
        elif isinstance(event, e.Revised | e.Committed | e.Mended):
            if any(x.id == event.change.id for x in changes):
                while changes[-1].id != event.change.id:
                    changes.pop()
            changes.append(event.change)
    return reversed(changes)
