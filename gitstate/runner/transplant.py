"""Putting a task's work on another base. Code is merged by git, queue files by block."""

from msgspec.structs import replace

from gitstate.actions.queue import is_queue_file
from gitstate.git.history import TASK_TRAILER
from gitstate.git.process import NO_HOOKS, NO_MAINTENANCE
from gitstate.model import messages
from gitstate.model.values import Change
from gitstate.runner.job import Job
from gitstate.runner.slot import Slot
from gitstate.store.content import content_id
from gitstate.store.work import SavedWork
from gitstate.tasksmd import merge

COMMIT = ("commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-")


def load(slot: Slot, job: Job, work: SavedWork, onto: str) -> list[str]:
    """Applies saved work, uncommitted, to a worktree that is clean at `onto`. Returns the paths in conflict."""
    repository = job.run.repository
    queue_paths = set(filter(is_queue_file, repository.changed_paths(work.base, work.snapshot)))
    conflicts = slot.worktree.apply(work.snapshot)
    sides = {path: repository.read_file(work.snapshot, path) for path in queue_paths}
    slot.worktree.stage(write_queue_files(slot, job, work.base, sides, onto))
    return [path for path in conflicts if not is_queue_file(path)]


def write_queue_files(
    slot: Slot, job: Job, base: str, sides: dict[str, bytes | None], onto: str
) -> list[str]:
    """Writes each as `onto` has it, with the tasks that the agent added and without the task's own block."""
    repository, task, source = job.run.repository, job.task, job.task.definition.source
    if source and source.path not in sides:
        sides = sides | {source.path: repository.read_file(base, source.path)}
    written = []
    for path, side in sides.items():
        current = repository.read_file(onto, path)
        merged = merge.carry_additions(path, repository.read_file(base, path), side, current, task)
        merged = merge.without_task(
            path, merged, task, [x for x in job.run.store.index.open_entries() if x.key != task.key]
        )
        file = slot.path / path
        if (merged, side, current) == (None, None, None) or file.is_symlink():
            continue
        file.unlink(missing_ok=True)
        if merged is not None:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(merged)
        written.append(path)
    return written


def rebase(slot: Slot, job: Job, onto: str, *, is_there: bool = False) -> Change | None:
    """The task's change as one commit on `onto`, or None if it conflicts. The review holds, so the id stays."""
    change = job.change
    if change.base == onto and is_ours(job):
        return change
    work = as_saved(job)
    if not is_there:
        slot.reset(onto)
    if load(slot, job, work, onto):
        return None
    # As in `git rebase`, the hooks have had their say; identity and signing still apply.
    slot.worktree.git.run(
        *NO_HOOKS, *NO_MAINTENANCE, *COMMIT, input=with_trailer(job, earlier_message(job)).encode()
    )
    commit = slot.head()
    return replace(change, base=onto, commit=commit, content=content(job, commit))


def as_saved(job: Job) -> SavedWork:
    """Exactly the change that the evidence is for, whatever was saved since."""
    store, change = job.run.store, job.change
    if is_ours(job):
        return SavedWork(change.commit, change.base)
    with store.locked():
        tree = job.run.repository.resolve(f"{change.commit}^{{tree}}")
        return SavedWork(
            store.objects.write("squash", {"work": job.task.key}, [change.base], tree), change.base
        )


def is_ours(job: Job) -> bool:
    """Whether the change is a single commit that is fit to land as it is."""
    repository, change = job.run.repository, job.change
    has_trailer = change.commit and f"\n{TASK_TRAILER}: {job.task.id}\n" in repository.message(change.commit)
    return bool(has_trailer) and repository.resolve(f"{change.commit}^") == change.base


def earlier_message(job: Job) -> str:
    repository, change = job.run.repository, job.task.change
    if change and change.commit and repository.resolve(f"{change.commit}^") == change.base:
        return repository.message(change.commit)
    return messages.from_title(job.task.definition.title, conventional=job.run.terms.conventional)


def with_trailer(job: Job, message: str) -> str:
    return messages.with_trailers(job.run.store.redact(message), {TASK_TRAILER: job.task.id})


def content(job: Job, tree: str) -> str:
    return content_id(job.run.store, tree, job.run.workspace.queue.paths)
