"""Putting a task's work on another base. Code is merged by git, queue files by block."""

import os

from msgspec.structs import replace

from gitstate.files import is_reached_by_link, read_if_present
from gitstate.git.process import NO_HOOKS, NO_MAINTENANCE
from gitstate.model import messages
from gitstate.model.values import Change
from gitstate.runner.job import Job
from gitstate.runner.landing.relocking import relock
from gitstate.runner.lost_footing import overlaps
from gitstate.runner.worktrees.slot import Slot
from gitstate.settings import SETTINGS_FOLDER
from gitstate.sources.tasksmd import merge
from gitstate.store.content import change_id, content_id
from gitstate.store.work import SavedWork

_SIGNING_PATIENCE = 120
COMMIT = ("commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-")


def commit_staged(slot: Slot, message: str, *flags: str) -> None:
    """Commits what is staged, with the user's identity and signing, and none of their hooks."""
    arguments = (*NO_HOOKS, *NO_MAINTENANCE, *COMMIT, *flags)
    slot.worktree.git.run(*arguments, input=message.encode(errors="replace"), timeout=_SIGNING_PATIENCE)


def describe(job: Job, base: str, tree: str, commit: str, if_empty: str, adds_tasks: bool = False) -> Change:
    """The change from `base` to `tree`, newly edited."""
    resolve, before, now = job.run.repository.resolve, content(job, base), content(job, tree)
    is_empty = now == before and not adds_tasks
    edits_settings = resolve(f"{tree}:{SETTINGS_FOLDER}") != resolve(f"{base}:{SETTINGS_FOLDER}")
    # Added tasks are part of what is reviewed, though not of what is verified.
    id = change_id(before, tree if adds_tasks else now)
    return Change(id, now, base, commit, if_empty if is_empty else "", edits_settings)


def load(slot: Slot, job: Job, work: SavedWork, onto: str, *, is_last: bool = True) -> list[str]:
    """Applies work, uncommitted, to a worktree that is clean at `onto`. Returns the paths in conflict."""
    repository, is_queue_file = job.run.repository, job.run.workspace.queue.includes
    listing = repository.start_listing_changes(work.base, work.snapshot)
    conflicts = slot.worktree.apply(work.snapshot)
    # Git's own merge, by text, which nothing refers to once the queue files are written.
    job.run.store.spent.add(os.fsdecode(read_if_present(slot.worktree.git_dir / "AUTO_MERGE") or b"").split())
    sides = {path: repository.read_file(work.snapshot, path) for path in listing() if is_queue_file(path)}
    slot.worktree.stage(write_queue_files(slot, job, work.base, sides, onto, is_last=is_last))
    return [path for path in conflicts if not is_queue_file(path)]


def write_queue_files(
    slot: Slot, job: Job, base: str, sides: dict[str, bytes | None], onto: str, *, is_last: bool
) -> list[str]:
    """Writes each as `onto` has it, with the tasks that the agent added.

    The last commit finishes the entry.
    """
    repository, task, source = job.run.repository, job.task, job.task.definition.source
    edits_queue = job.run.config.destination.edits_queue
    if source and is_last and edits_queue and source.path not in sides:
        sides = sides | {source.path: repository.read_file(base, source.path)}
    written = []
    for path, side in sides.items():
        merged = current = repository.read_file(onto, path)
        if edits_queue:
            merged = merge.carry_additions(path, repository.read_file(base, path), side, current, task)
        if edits_queue and is_last:
            merged = merge.without_task(path, merged, task, job.run.store.index.open_entries)
        file = slot.path / path
        if (
            (merged, side, current) == (None, None, None)
            or file.is_symlink()
            or is_reached_by_link(slot.path, path)
        ):
            continue
        if file.is_dir():
            slot.move_aside([path])
        file.unlink(missing_ok=True)
        if merged is not None:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(merged)
        written.append(path)
    return written


def rebase(
    slot: Slot, job: Job, onto: str, *, is_there: bool = False, may_relock: bool = False
) -> Change | None:
    """The task's change on `onto`, or None if it conflicts.

    The id stays, and so the review holds, unless the change shares files with work under it that is lost.
    """
    change, repository = job.change, job.run.repository
    if change.base == onto and is_fit_to_land(job):
        return change
    if not is_there:
        slot.reset(onto)
    span = f"{change.base}..{change.commit}"
    kept = (
        []
        if squashes(job)
        else repository.git.text("rev-list", "--reverse", "--no-merges", span, "--").split()
    )
    head = onto
    for commit in kept or [""]:
        work = SavedWork(commit, repository.resolve(f"{commit}^")) if commit else as_saved(job)
        is_last = commit in ("", *kept[-1:])
        conflicts = load(slot, job, work, head, is_last=is_last)
        if conflicts and not (may_relock and relock(slot, job, work, head, conflicts)):
            return None
        message = repository.message(commit) if commit else squash_message(job)
        author = repository.author(commit or change.commit)
        # As in `git rebase`, the hooks have had their say; identity and signing still apply.
        text = with_trailers(job, message) if is_last else message
        commit_staged(slot, text, f"--author={author}")
        head = slot.head()
    now = content(job, head)
    id = change_id(change.id, now) if overlaps(job, change, onto) else change.id
    return replace(change, id=id, base=onto, commit=head, content=now)


def squashes(job: Job) -> bool:
    """A run that lands nothing keeps a plan's slices, since `merge --no-squash` may want them."""
    is_left_for_merge = job.task.slices.plans and job.run.settings.land == "none"
    return job.run.settings.squash and not is_left_for_merge


def as_saved(job: Job) -> SavedWork:
    """Exactly the change that the evidence is for, whatever was saved since."""
    store, change = job.run.store, job.change
    if _is_one_commit(job):
        return SavedWork(change.commit, change.base)
    with store.locked():
        tree = job.run.repository.resolve(f"{change.commit}^{{tree}}")
        return SavedWork(
            store.objects.write("squash", {"work": job.task.key}, [change.base], tree), change.base
        )


def is_fit_to_land(job: Job) -> bool:
    """Whether it has the commits, the trailer and the message that it is to land with."""
    message, review = job.run.repository.message(job.change.commit), job.task.reviews.get("agent")
    if not names_task(job, message):
        return False
    if not squashes(job):
        return True
    is_to_reword = (
        review
        and review.message
        and job.task.approved_by("agent")
        and not job.is_reworded
        and with_trailers(job, squash_message(job)) != message
    )
    return _is_one_commit(job) and not is_to_reword


def names_task(job: Job, message: str) -> bool:
    return f"\n{messages.TASK_TRAILER}: {job.task.id}\n" in message


def squash_message(job: Job) -> str:
    repository, change, review = job.run.repository, job.task.change, job.task.reviews.get("agent")
    if review and review.message and job.task.approved_by("agent") and not job.is_reworded:
        return review.message
    is_kept = change and not change.no_change and _is_one_commit(job)
    earlier = repository.message(change.commit) if change and is_kept else ""
    if earlier and f"\n{messages.SLICE_TRAILER}: " not in earlier:
        return earlier
    if change and change.no_change and change.commit:
        return messages.for_no_change(job.task.definition.title, change.no_change, job.run.conventions.style)
    if job.task.handover.message:
        return job.task.handover.message
    return messages.from_title(job.task.definition.title, conventional=job.run.config.conventional)


def with_trailers(job: Job, message: str) -> str:
    return messages.with_trailers(job.run.store.redact(message), messages.trailers_of(job.task))


def content(job: Job, tree: str) -> str:
    return content_id(job.run.store, tree, job.run.workspace.queue.paths)


def _is_one_commit(job: Job) -> bool:
    change, resolve = job.change, job.run.repository.resolve
    return (
        bool(change.commit)
        and resolve(f"{change.commit}^") == change.base
        and not resolve(f"{change.commit}^2")
    )
