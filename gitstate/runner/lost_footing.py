"""Work that was made on top of another task's, which then did not land in that form.

Its difference from that base is not cleanly its own. A line that both tasks changed carries the other's edit,
and what both wanted is missing from it.
"""

from gitstate.actions.stacks import versions
from gitstate.agents.prompt import section
from gitstate.model import events as e
from gitstate.model.messages import TASK_TRAILER
from gitstate.model.task import Task
from gitstate.model.values import Change
from gitstate.runner.job import Job
from gitstate.store.work import saved_work

_WARNING = (
    "The work so far was made on top of the work of {id}, which has since been changed, dropped or held "
    "back. `git show {commit}` shows that work as it was. Bring back no part of it that HEAD lacks, even "
    "where it is on this task's side of a conflict. Put in whatever this task's own goal still needs."
)


def lost_owner(job: Job, base: str, onto: str) -> Task | None:
    """The other task whose work is the commit `base`, unless `onto` has that same work."""
    repository, label = job.run.repository, f"{TASK_TRAILER}: "
    lines = [] if base == onto else repository.message(base).splitlines()
    id = next((line.removeprefix(label) for line in reversed(lines) if line.startswith(label)), "")
    owner = next(iter(job.run.store.index.tasks_with_id(id)), None) if id else None
    if not owner or owner.key == job.task.key or (owner.landing and owner.landing.commit == base):
        return None
    if repository.is_ancestor(base, onto):
        return None
    now = owner.change
    if not (now and any(x.commit == base and x.id == now.id for x in versions(job.run.workspace, owner))):
        return owner
    is_there = owner.landing or owner.key in job.ahead or repository.is_ancestor(now.commit, onto)
    return None if is_there else owner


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
