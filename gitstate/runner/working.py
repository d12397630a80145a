"""The step in which an agent edits: implementing, fixing or resolving, and then the commit."""

import re

from gitstate.actions.queue import is_queue_file
from gitstate.actions.staging import stageable
from gitstate.agents.answers import WorkAnswer, read_work_answer
from gitstate.files import read_if_present
from gitstate.git.worktree import Status
from gitstate.model import events as e
from gitstate.model.caches import is_cache
from gitstate.model.values import Change, Verification
from gitstate.runner import ignored, transplant
from gitstate.runner.briefs import work_brief
from gitstate.runner.committing import HookFailed, commit
from gitstate.runner.job import Job
from gitstate.runner.recovery import moment, save_in_progress
from gitstate.runner.sessions import hold_session
from gitstate.runner.slot import SetupFailed, Slot
from gitstate.settings import SETTINGS_FOLDER
from gitstate.store.work import drop_work, saved_work
from gitstate.tasksmd.merge import added_entries

_CONFLICT_MARKER = re.compile(rb"(?m)^(?:<{7}|>{7}) ")


def work(slot: Slot, job: Job, role: str) -> None:
    base, conflicts, has_saved_work, before = _load(slot, job, role)
    prompt = work_brief(job, role, conflicts, has_saved_work)
    slot.remember(task=job.task.key, base=base, moment=moment(job.task))
    try:
        outcome = hold_session(slot, job, role, prompt)
        answer = read_work_answer(outcome.answer, prompt)
        status = _take_back(slot, job, before)
        marked = [
            path for path in conflicts if _CONFLICT_MARKER.search(read_if_present(slot.path / path) or b"")
        ]
        if outcome.failure or marked:
            _put_down(
                slot,
                job,
                e.AttemptFailed(
                    outcome.detail if outcome.failure else f"conflict markers are left in {', '.join(marked)}"
                ),
            )
        elif answer.blocked:
            _put_down(slot, job, e.Escalated(job.task.state, answer.blocked))
        else:
            _commit(slot, job, status, answer)
    except BaseException:
        save_in_progress(slot)
        raise
    slot.remember(task="")
    job.must_rebase = False


def commit_saved_work(slot: Slot, job: Job) -> None:
    """For work that was handed over uncommitted."""
    base, conflicts, _, _ = _load(slot, job, "fix")
    if conflicts:
        return work(slot, job, "resolve")
    slot.remember(task=job.task.key, base=base, moment=moment(job.task))
    _commit(slot, job, slot.worktree.status(), WorkAnswer())
    return slot.remember(task="")


def _load(slot: Slot, job: Job, role: str) -> tuple[str, list[str], bool, ignored.Inventory]:
    base = job.run.target.tip()
    saved = saved_work(job.run.store, job.task.key)
    if saved is None and job.task.change and job.run.repository.resolve(job.change.commit or "none"):
        saved = transplant.as_saved(job)
    status = slot.reset(base)
    conflicts = transplant.load(slot, job, saved, base) if saved else []
    try:
        if slot.set_up(job.task):
            # What setup did to tracked files is not the agent's work.
            status = slot.worktree.status() if saved else slot.reset(base)
    except SetupFailed as failure:
        if not saved:  # Otherwise the work may have broken it, and the agent can mend that.
            raise job.run.halt("setup_failed", f"On {job.run.terms.target}, {failure}") from None
    return base, conflicts, bool(saved), ignored.inventory(slot, status)


def _take_back(slot: Slot, job: Job, before: ignored.Inventory) -> Status:
    """Turns whatever the agent did with git into uncommitted changes, and sets aside what would not land."""
    worktree, repository, base = slot.worktree, job.run.repository, slot.memory.base
    worktree.quit_operations()
    status = worktree.status()
    if status.head != base or status.branch:
        merged_in = repository.merge_base(status.head, job.run.target.tip())
        if merged_in and merged_in != status.head and repository.is_ancestor(base, merged_in):
            slot.remember(base=merged_in)
        worktree.move_head(slot.memory.base)
        status = worktree.status()
    new = [name for name, facts in ignored.inventory(slot, status).items() if before.get(name) != facts]
    if any(name in before and name not in slot.memory.included for name in new):
        slot.remember(set_up_for="")
    private = slot.private
    unfit = (
        name for name in stageable(worktree, status, private)[1] if name not in private and not is_cache(name)
    )
    job.set_aside = ignored.set_aside(slot, {*new, *unfit} - set(slot.memory.included))
    if job.set_aside:
        job.run.tell(
            "note",
            f"set aside, since they would not land: {', '.join(job.set_aside[:5])}",
            slot.number,
            job.task.id,
        )
        worktree.stage((), set(job.set_aside) & set(status.added))
        return worktree.status()
    return status


def _commit(slot: Slot, job: Job, status: Status, answer: WorkAnswer) -> None:
    repository, base, refusal = job.run.repository, slot.memory.base, None
    try:
        if slot.set_up(job.task):  # It may have updated a lock file, which belongs in the commit.
            status = slot.worktree.status()
    except SetupFailed as failure:
        refusal = failure.command, failure.output
    paths, left_out = stageable(slot.worktree, status, slot.private)
    code = [path for path in paths if not is_queue_file(path)]
    sides = {path: read_if_present(slot.path / path) for path in paths if is_queue_file(path)}
    adds_tasks = any(
        added_entries(path, repository.read_file(base, path), side, job.task, renames=True)
        for path, side in sides.items()
    )
    if not (code or adds_tasks or answer.no_change):
        return _nothing_done(slot, job)
    paths = code + transplant.write_queue_files(slot, job, base, sides, base)
    slot.worktree.stage(paths, set(left_out) & set(status.added))
    made = ""
    try:
        made = "" if refusal else commit(slot, job, paths, answer.commit)
    except HookFailed as failure:
        if failure.hook != "pre-commit":
            return _put_down(slot, job, e.Escalated("commit", str(failure)))
        refusal = "the pre-commit hook", failure.output
    tree = repository.resolve(f"{made}^{{tree}}") if made else slot.snapshot()
    content = transplant.content(job, tree)
    is_empty = content == transplant.content(job, base) and not adds_tasks
    if is_empty and not answer.no_change:
        return _nothing_done(slot, job)
    edits_settings = repository.resolve(f"{tree}:{SETTINGS_FOLDER}") != repository.resolve(
        f"{base}:{SETTINGS_FOLDER}"
    )
    # Added tasks are part of what is reviewed, though not of what is verified.
    change = Change(
        tree if adds_tasks else content, content, base, made, answer.no_change * is_empty, edits_settings
    )
    events: list[e.Event] = [e.Implemented(change) if job.task.state == "implement" else e.Revised(change)]
    if refusal:
        events.append(e.WorkRefused(Verification(False, content, *refusal)))
        job.run.tell("failed", f"{refusal[0]} failed", slot.number, job.task.id)
    return job.record(*events, work=(base, tree, made))


def _nothing_done(slot: Slot, job: Job) -> None:
    reason = "the session changed nothing" + " but files that git ignores" * bool(job.set_aside)
    job.run.tell("failed", reason, slot.number, job.task.id)
    restart = [] if job.task.state == "implement" else [e.Restarted(reason)]
    job.record(*restart, e.AttemptFailed(reason), also=drop_work(job.run.store, job.task.key))


def _put_down(slot: Slot, job: Job, event: e.AttemptFailed | e.Escalated) -> None:
    job.run.tell("failed", event.reason, slot.number, job.task.id)
    # A failed resolution is not kept: the next one starts from the conflict again.
    if job.task.state not in ("verify", "automated_review", "merge"):
        save_in_progress(slot)
    job.record(event)
