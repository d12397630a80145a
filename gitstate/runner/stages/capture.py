"""Turning what a session left in the worktree into a commit."""

from typing import NamedTuple

from gitstate.actions.staging import build_output, stageable
from gitstate.agents.answers import WorkAnswer
from gitstate.files import read_if_present
from gitstate.git.worktree import Status
from gitstate.model import messages
from gitstate.model.caches import is_cache
from gitstate.model.events import SetAside
from gitstate.model.redaction import is_credential_file
from gitstate.runner.job import Job
from gitstate.runner.landing import transplant
from gitstate.runner.stages import follow_ups, ignored
from gitstate.runner.stages.committing import HookFailed, commit
from gitstate.runner.stages.left_out import keep_left_out, note_stranded_source, refusal_for_left_out
from gitstate.runner.worktrees.dependencies import SetupFailed, set_up
from gitstate.runner.worktrees.session_output import drop_session_output
from gitstate.runner.worktrees.slot import Slot
from gitstate.sources.tasksmd.merge import added_entries
from gitstate.store.board import is_spec
from gitstate.toolchains.generated import looks_like_source


class CapturedWork(NamedTuple):
    """The tree and the commit that were made of a session's work."""

    tree: str
    commit: str
    """Empty when it was refused."""
    no_change: str
    """Why the task needs no change, if the session gave a reason."""
    adds_tasks: bool = False
    refusal: tuple[str, str] | None = None
    """What refused it, and what that said."""


def take_back(slot: Slot, job: Job, before: ignored.Inventory, *, is_cut_short: bool) -> Status:
    """Turns what the session did into uncommitted changes, and sets aside what would not land."""
    with slot.saving:
        status = slot.take_back(is_cut_short=is_cut_short)
    status = _set_aside(slot, job, before, keep_left_out(slot, job, status))
    if output := drop_session_output(slot, status):
        job.set_aside += output  # For a fix session alone, since most of it is what a build wrote.
        return slot.worktree.status()
    return status


def _set_aside(slot: Slot, job: Job, before: ignored.Inventory, status: Status) -> Status:
    worktree = slot.worktree
    now = ignored.inventory(slot, status)
    new = [name for name, facts in now.items() if before.get(name) != facts]
    if any(name in before and name not in slot.memory.included for name in new):
        slot.remember(set_up_for="")
    private = slot.private
    left_out = stageable(worktree, status, private)[1]
    unfit = [name for name in left_out if name not in private and not is_cache(name)]
    built = build_output(worktree, unfit)
    unlanded = {*new, *unfit} - set(slot.memory.included)
    if slot.is_disposable:
        note_stranded_source(slot, job, unlanded)
    job.set_aside = ignored.set_aside(slot, unlanded)
    if not job.set_aside:
        return status
    job.run.tell(
        "note",
        f"set aside, since they would not land: {', '.join(job.set_aside[:5])}",
        slot.number,
        job.task.id,
    )
    refused = set(unfit) - built.keys()
    credentials = [name for name in job.set_aside if name in refused or is_credential_file(name, b"")]
    source = (name for name in job.set_aside if name not in built and looks_like_source(name))
    # The entries of a build folder are named too, since the session may have put source among them.
    entries = (built[x] + x.removeprefix(built[x]).partition("/")[0] for x in job.set_aside if x in built)
    if named := tuple(dict.fromkeys((*credentials, *source, *entries))):
        job.pending.append(SetAside(named[:50]))
    worktree.stage((), set(job.set_aside) & set(status.added))
    return worktree.status()


def capture(slot: Slot, job: Job, status: Status, answer: WorkAnswer) -> CapturedWork | None:
    """Commits what the session left. Returns None when there is nothing to commit.

    Raises `HookFailed` for a message that no repair gets accepted.
    """
    repository, base, refusal = job.run.repository, slot.memory.base, refusal_for_left_out(slot)
    try:
        if set_up(slot, job.task):  # It may have updated a lock file, which belongs in the commit.
            status = slot.worktree.status()
    except SetupFailed as failure:
        refusal = failure.command, failure.output
    paths, left_out = stageable(slot.worktree, status, slot.private)
    is_queue_file = job.run.workspace.queue.includes
    code = [path for path in paths if not is_queue_file(path)]
    sides = {path: read_if_present(slot.path / path) for path in paths if is_queue_file(path)}
    added = [
        entry
        for path, side in sides.items()
        for entry in added_entries(path, repository.read_file(base, path), side, job.task, renames=not code)
    ]
    no_change = answer.no_change
    # An entry that is added to a spec's list has no place in its order, so it goes to the log.
    if (added and any(map(is_spec, sides))) or not follow_ups.may_stay_in_queue(job):
        follow_ups.log(job, added)
        if added and not (code or no_change):
            no_change = f"its session only proposed {len(added)} task(s)"
        added, sides = [], {path: repository.read_file(base, path) for path in sides}
    if not (code or added):
        is_on_own_commit = bool(job.task.change and job.task.change.commit == base)
        if not (no_change or (is_on_own_commit and answer.replies)):
            return None
        if job.task.slices.pending or is_on_own_commit:
            return CapturedWork(repository.resolve(f"{base}^{{tree}}"), base, no_change)
    proposal, message = answer.commit, ""
    if not (code or added):
        style = job.run.conventions.style
        proposal, message = None, messages.for_no_change(job.task.definition.title, no_change, style)
    paths = code + transplant.write_queue_files(
        slot, job, base, sides, base, is_last=not job.task.slices.pending
    )
    slot.worktree.stage(paths, set(left_out) & set(status.added))
    try:
        made = "" if refusal else commit(slot, job, paths, proposal, default=message)
    except HookFailed as failure:
        if failure.hook != "pre-commit":
            raise
        made, refusal = "", ("the pre-commit hook", failure.output)
    if made:
        slot.committed(made)
    tree = repository.resolve(f"{made}^{{tree}}") if made else slot.snapshot()
    return CapturedWork(tree, made, no_change, bool(added), refusal)
