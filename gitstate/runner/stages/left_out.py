"""Work of a session that its commit would lack. It fails like a check, so that none is dropped in silence."""

from gitstate.files import write_atomically
from gitstate.git.reserved_names import RESERVED, is_reserved
from gitstate.git.worktree import Status
from gitstate.model.caches import is_cache
from gitstate.model.guidance import SCREEN
from gitstate.runner.job import Job
from gitstate.runner.stages import ignored
from gitstate.runner.worktrees.commands import log_path
from gitstate.runner.worktrees.slot import Slot

_MOST_NAMED = 20


def keep_left_out(slot: Slot, job: Job, status: Status) -> Status:
    """Puts such work where a session or a person can find it, and notes the reasons in `slot.left_out`."""
    reserved = [path for path in (*status.untracked, *status.added) if is_reserved(path)]
    if ignored.set_aside(slot, reserved):
        slot.worktree.stage((), set(reserved).intersection(status.added))
        status = slot.worktree.status()
    slot.left_out = [
        f"{path} {RESERVED} It was taken out of the worktree." for path in reserved[:_MOST_NAMED]
    ]
    slot.left_out += _keep_shelved(slot, job)
    for reason in slot.left_out:
        job.run.tell("note", reason, slot.number, job.task.id)
    return status


def refusal_for_left_out(slot: Slot) -> tuple[str, str] | None:
    return (SCREEN, "\n".join(slot.left_out)) if slot.left_out else None


def unstaged_by_hook(slot: Slot, job: Job, parent: str, paths: list[str]) -> str:
    """Why the index that a pre-commit hook has left will not do, if it lacks edits that are still there."""
    listing = slot.worktree.git.text(
        "diff-index", "--cached", "-z", "--name-only", "--no-renames", parent, "--"
    )
    if not (missing := set(paths).difference(listing.split("\0"))):
        return ""
    status = slot.worktree.status()
    unstaged = missing.intersection((*status.changed, *status.untracked, *status.ignored))
    queue_files = {path for path in unstaged if job.run.workspace.queue.includes(path, job.task)}
    slot.worktree.stage(queue_files)
    if names := sorted(unstaged - queue_files):
        return (
            f"It took {_listed(names)} out of the commit, so that edit cannot land. "
            "Undo the edit, and do without it if the task allows."
        )
    return ""


def _keep_shelved(slot: Slot, job: Job) -> list[str]:
    repository = job.run.repository
    paths = [x for x in repository.changed_paths(*slot.shelved) if not is_cache(x)] if slot.shelved else []
    if not (slot.shelved and paths):
        return []
    patch = log_path(slot, job.task, "shelved").with_suffix(".patch")
    write_atomically(patch, repository.git.run("diff-tree", "-r", "-p", "--binary", *slot.shelved))
    return [
        f"The session left edits to {_listed(paths)} in a stash or on another branch, which do not land. "
        f"If they belong to the task, apply them with: git apply '{patch}'. If not, leave the work as it is."
    ]


def _listed(paths: list[str]) -> str:
    rest = f" and {len(paths) - _MOST_NAMED} more" if paths[_MOST_NAMED:] else ""
    return ", ".join(paths[:_MOST_NAMED]) + rest
