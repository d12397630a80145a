"""Turning what a session left in the worktree into a commit."""

from typing import NamedTuple

from gitstate.actions.staging import stageable
from gitstate.actions.tasks import add_task
from gitstate.agents.answers import WorkAnswer
from gitstate.files import read_if_present, stamp
from gitstate.git.history import commits_made_on
from gitstate.git.worktree import Status
from gitstate.model.caches import is_cache
from gitstate.model.values import Definition
from gitstate.runner.job import Job
from gitstate.runner.landing import transplant
from gitstate.runner.stages import ignored
from gitstate.runner.stages.committing import HookFailed, commit
from gitstate.runner.worktrees.slot import SetupFailed, Slot
from gitstate.sources.queue_files import is_queue_file
from gitstate.sources.tasksmd.entries import Entry
from gitstate.sources.tasksmd.merge import added_entries


class Before(NamedTuple):
    """How the worktree was when the session began."""

    ignored: ignored.Inventory
    index_stamp: tuple[int, ...]


class Made(NamedTuple):
    tree: str
    commit: str
    """Empty when it was refused."""
    adds_tasks: bool = False
    refusal: tuple[str, str] | None = None
    """What refused it, and what that said."""


def survey(slot: Slot, status: Status) -> Before:
    return Before(ignored.inventory(slot, status), stamp(slot.worktree.git_dir / "index"))


def take_back(slot: Slot, job: Job, before: Before, *, may_move_base: bool) -> Status:
    """Turns whatever the agent did with git into uncommitted changes, and sets aside what would not land."""
    worktree, repository, base = slot.worktree, job.run.repository, slot.memory.base
    worktree.quit_operations()
    if stamp(worktree.git_dir / "index") != before.index_stamp:
        worktree.overlook_nothing()
    status = worktree.status()
    if status.head != base or status.branch:
        merged_in = repository.merge_base(status.head, job.run.target.tip()) if may_move_base else ""
        if (
            merged_in
            and merged_in not in commits_made_on(worktree.git, "HEAD")[:1]
            and repository.is_ancestor(base, merged_in)
        ):
            slot.remember(base=merged_in)
        worktree.move_head(slot.memory.base)
        status = worktree.status()
    if worktree.uncommit_in_submodules():
        status = worktree.status()
    now = ignored.inventory(slot, status)
    new = [name for name, facts in now.items() if before.ignored.get(name) != facts]
    if any(name in before.ignored and name not in slot.memory.included for name in new):
        slot.remember(set_up_for="")
    private = slot.private
    unfit = (
        name for name in stageable(worktree, status, private)[1] if name not in private and not is_cache(name)
    )
    job.set_aside = ignored.set_aside(slot, {*new, *unfit} - set(slot.memory.included))
    if not job.set_aside:
        return status
    job.run.tell(
        "note",
        f"set aside, since they would not land: {', '.join(job.set_aside[:5])}",
        slot.number,
        job.task.id,
    )
    worktree.stage((), set(job.set_aside) & set(status.added))
    return worktree.status()


def capture(slot: Slot, job: Job, status: Status, answer: WorkAnswer) -> Made | None:
    """None when there is nothing to commit.

    Raises `HookFailed` for a message that no repair gets accepted.
    """
    repository, base, refusal = job.run.repository, slot.memory.base, None
    try:
        if slot.set_up(job.task):  # It may have updated a lock file, which belongs in the commit.
            status = slot.worktree.status()
    except SetupFailed as failure:
        refusal = failure.command, failure.output
    paths, left_out = stageable(slot.worktree, status, slot.private)
    code = [path for path in paths if not is_queue_file(path)]
    sides = {path: read_if_present(slot.path / path) for path in paths if is_queue_file(path)}
    added = [
        entry
        for path, side in sides.items()
        for entry in added_entries(path, repository.read_file(base, path), side, job.task, renames=not code)
    ]
    if not job.run.config.edits_queue:
        _log_as_tasks(job, added)
        added = []
    if not (code or added):
        if not answer.no_change:
            return None
        if job.task.slices.pending:
            return Made(repository.resolve(f"{base}^{{tree}}"), base)
    paths = code + transplant.write_queue_files(
        slot, job, base, sides, base, is_last=not job.task.slices.pending
    )
    slot.worktree.stage(paths, set(left_out) & set(status.added))
    try:
        made = "" if refusal else commit(slot, job, paths, answer.commit)
    except HookFailed as failure:
        if failure.hook != "pre-commit":
            raise
        made, refusal = "", ("the pre-commit hook", failure.output)
    if made:
        slot.committed(made)
    return Made(
        repository.resolve(f"{made}^{{tree}}") if made else slot.snapshot(), made, bool(added), refusal
    )


def _log_as_tasks(job: Job, entries: list[Entry]) -> None:
    """A pull request leaves queue files alone, so follow-up work goes into the log."""
    for entry in entries:
        add_task(
            job.run.workspace, Definition(entry.title, entry.block, blocked_by=entry.blocked_by), "implement"
        )
