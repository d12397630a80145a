"""Work of a session that its commit would lack. It fails like a check, so that none is dropped in silence."""

import os
from collections.abc import Collection

from gitstate.files import write_atomically
from gitstate.git.reserved_names import RESERVED, is_reserved
from gitstate.git.worktree import Status
from gitstate.model.caches import is_cache
from gitstate.model.events import SetAside
from gitstate.model.guidance import SCREEN
from gitstate.runner.job import Job
from gitstate.runner.stages import ignored
from gitstate.runner.worktrees.commands import log_path
from gitstate.runner.worktrees.slot import Slot
from gitstate.toolchains.generated import is_generated, looks_like_source, scripts_in

_MOST_NAMED = 20
_MOST_LOGGED = 50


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
    if edited := [x for x in slot.edits_to_users_files(status) if not job.run.workspace.queue.includes(x)]:
        slot.left_out.append(
            f"The session wrote {_listed(edited)}, among the user's own untracked or ignored files, which "
            "do not land. Undo that, or answer that you are blocked until the user commits or moves them."
        )
    for reason in slot.left_out:
        job.run.tell("note", reason, slot.number, job.task.id)
    return status


def note_stranded_source(slot: Slot, job: Job, written: Collection[str]) -> None:
    """Adds to `slot.left_out` the source that is about to be set aside from a submodule or an output folder.

    `written` are the session's files that cannot land. A build may write some of them again in each
    session, so each counts only once, except for a submodule's tracked source.
    """
    edited, told = [], job.task.set_aside
    for name, is_tracked in slot.edits_in_submodules().items():
        is_source = name in written and looks_like_source(name)
        if is_tracked:
            is_changed = name in written or not os.path.lexists(slot.path / name)
            counts = is_source or (is_changed and name not in told)
        else:
            counts = is_source and name not in told and not is_generated(name, slot.project)
        if counts:
            edited.append(name)
    folders = {name[: name.rfind("/") + 1] for name in written if looks_like_source(name)}
    found = (name for folder in folders for name in scripts_in(folder, slot.project))
    scripts = [name for name in found if name in written and name not in told]
    if edited or scripts:
        job.pending.append(SetAside(tuple(sorted({*edited, *scripts}))[:_MOST_LOGGED]))
    advice = {
        "inside a submodule": (
            edited,
            "make the change outside the submodule, or answer that you are blocked",
        ),
        "in an output folder": (scripts, "write it where git tracks it"),
    }
    for place, (names, way_out) in advice.items():
        if names:
            reason = (
                f"The session changed {_listed(sorted(names))} {place}, which cannot land and was undone. "
                f"If the task needs that, {way_out}. If not, leave the work as it is."
            )
            slot.left_out.append(reason)
            job.run.tell("note", reason, slot.number, job.task.id)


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
