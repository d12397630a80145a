"""The step in which an agent edits: implementing, fixing or resolving."""

from msgspec.structs import replace

from gitstate.agents import schemas
from gitstate.agents.answers import WorkAnswer, read_work_answer
from gitstate.agents.backend import Failure
from gitstate.git.conflicts import has_directions, is_marked, mark_conflicts, note_links
from gitstate.git.worktree import Status
from gitstate.model import events as e
from gitstate.model.slices import Checkpoint
from gitstate.model.values import Verification
from gitstate.runner.job import Job
from gitstate.runner.landing import transplant
from gitstate.runner.providers.refusals import describe_refused_writes
from gitstate.runner.providers.sessions import run_agent_session
from gitstate.runner.stages import ignored, slicing
from gitstate.runner.stages.briefs import work_brief
from gitstate.runner.stages.capture import capture, take_back
from gitstate.runner.stages.committing import HookFailed
from gitstate.runner.stages.reports import drop_lessons, take_report
from gitstate.runner.worktrees.dependencies import SetupFailed, set_up
from gitstate.runner.worktrees.recovery import autosaving, save_in_progress
from gitstate.runner.worktrees.slot import Slot
from gitstate.store.content import content_id
from gitstate.store.work import SavedWork, drop_work, is_empty, saved_work


def work(slot: Slot, job: Job, role: str) -> None:
    built_on = _starting_commits(job, role)
    conflicts, has_saved_work, before = _load(slot, job, built_on.commit)
    if job.task.slices.pending and (missing := slicing.missing_inputs(slot, job)):
        job.record(e.Escalated(job.task.state, missing))
        return
    asks_message, logs = _needs_a_message(job, built_on), slot.logs(job.task)
    prompt = work_brief(
        job,
        role,
        conflicts,
        has_saved_work=has_saved_work,
        start=built_on.commit,
        logs=logs,
        asks_message=asks_message,
    )
    with autosaving(slot, job.task, built_on.commit):
        outcome = run_agent_session(
            slot,
            job,
            role,
            prompt,
            readable=(logs,) if role == "fix" else (),
            before_waiting=lambda: save_in_progress(slot),
            schema=schemas.WORK,
        )
        answer = read_work_answer(outcome.answer, prompt)
        if not asks_message:
            answer = replace(answer, commit=None)
        status = take_back(slot, job, before, is_cut_short=bool(outcome.failure))
        marked = [path for path in conflicts if is_marked(slot.path / path)]
        if outcome.failure == Failure.timeout and (status.changed or status.untracked):
            job.run.tell(
                "note",
                "the session was making progress when it timed out; see --max-session",
                slot.number,
                job.task.id,
            )
        if outcome.failure or marked:
            save_in_progress(slot)
            job.fail(
                slot.number,
                outcome.detail if outcome.failure else f"conflict markers are left in {', '.join(marked)}",
            )
            return
        report = take_report(slot, job, role, answer)
        if reason := answer.blocked or describe_refused_writes(slot, outcome):
            save_in_progress(slot)
            job.record(e.Escalated(job.task.state, reason))
        elif answer.needs_plan and job.task.may_ask_for_a_plan():
            save_in_progress(slot)
            request_plan(slot, job, answer.needs_plan)
        else:
            _conclude(slot, job, built_on, status, replace(answer, summary=report.summary))


def request_plan(slot: Slot, job: Job, reason: str) -> None:
    job.run.tell("note", f"it is planned first: {reason}", slot.number, job.task.id)
    job.record(e.PlanRequested(reason))
    job.run.stalls.progress()


def _needs_a_message(job: Job, built_on: Checkpoint) -> bool:
    """Work that is being mended keeps its message. A fixer's would describe the fix, and not the task."""
    task = job.task
    if task.slices.pending:
        return not task.slices.failure
    return not task.change or bool(task.change.no_change) or built_on.base != built_on.commit


def commit_saved_work(slot: Slot, job: Job) -> None:
    """Commits work that was handed over uncommitted, or whose commit is in another clone."""
    if not _is_saved_here(job):
        job.record(e.Restarted("The earlier work is in another clone, so it has to be done again."))
        return
    built_on = _starting_commits(job, "resolve")
    if _load(slot, job, built_on.commit)[0]:
        work(slot, job, "resolve")
        return
    with autosaving(slot, job.task, built_on.commit):
        _conclude(slot, job, built_on, slot.worktree.status(), WorkAnswer())


def _is_saved_here(job: Job) -> bool:
    """A snapshot may be from before somebody went on with the task in another clone."""
    run, change = job.run, job.task.change
    saved = saved_work(run.store, job.task.key)
    if not (saved and change):
        return bool(saved)
    queue_paths = run.workspace.queue.paths_with(run.repository.changed_paths(saved.base, saved.snapshot))
    return content_id(run.store, saved.snapshot, queue_paths) == change.content


def _starting_commits(job: Job, role: str) -> Checkpoint:
    """The commits that the session builds on.

    Usually there are none, and the work is redone as one on the tip.
    """
    task, change = job.task, job.task.change
    if task.slices.checkpoint:
        return task.slices.checkpoint
    # After the screen's findings, a commit on top would leave them in the history.
    keeps_commits = task.slices.pending or (role == "fix" and not (job.run.settings.squash or task.screened))
    if keeps_commits and change and change.commit and job.run.repository.resolve(change.commit):
        return Checkpoint(change.base, change.commit)
    start = job.start
    return Checkpoint(start, start)


def _load(slot: Slot, job: Job, start: str) -> tuple[list[str], bool, ignored.Inventory]:
    repository, change = job.run.repository, job.task.change
    saved = saved_work(job.run.store, job.task.key)
    if saved is None and change and change.commit and repository.resolve(change.commit):
        saved = transplant.as_saved(job)
    if saved and repository.resolve(f"{saved.snapshot}^{{tree}}") == repository.resolve(f"{start}^{{tree}}"):
        saved = None
    if saved and not change and is_empty(job.run.store, saved):
        saved = None
    status, conflicts = _put_in_place(slot, job, saved, start)
    try:
        if set_up(slot, job.task):
            # What setup did to tracked files is not the agent's work.
            status = slot.worktree.status() if saved else slot.reset(start)
    except SetupFailed as failure:
        # If it is the work that broke it, the agent can mend that.
        is_bare = not saved and start == job.run.target.tip()
        if cause := str(failure) if is_bare else _setup_failure(slot, job):
            config = job.run.config
            raise job.run.control.halt(
                "setup_failed", f"On {config.target}, {cause}{config.sandbox.advice(cause)}"
            ) from None
        status, conflicts = _put_in_place(slot, job, saved, start)
    return conflicts, bool(saved), ignored.inventory(slot, status)


def _put_in_place(slot: Slot, job: Job, saved: SavedWork | None, start: str) -> tuple[Status, list[str]]:
    status = slot.reset(start)
    if not saved:
        return status, []
    conflicts = transplant.load(slot, job, saved, start, is_last=not job.task.slices.pending)
    mark_conflicts(slot.worktree, conflicts)
    conflicts += note_links(slot.worktree, conflicts)
    edited = job.run.repository.changed_paths(saved.base, saved.snapshot)
    left_over = (path for path in edited if path not in conflicts and has_directions(slot.path / path))
    return status, [*conflicts, *left_over]


def _setup_failure(slot: Slot, job: Job) -> str:
    """On the target alone."""
    slot.reset(job.run.target.tip())
    try:
        set_up(slot, job.task)
    except SetupFailed as failure:
        return str(failure)
    return ""


def _conclude(slot: Slot, job: Job, built_on: Checkpoint, status: Status, answer: WorkAnswer) -> None:
    try:
        made = capture(slot, job, status, WorkAnswer(answer.commit) if job.task.is_sweep else answer)
    except HookFailed as failure:
        save_in_progress(slot)
        job.record(e.Escalated("commit", str(failure)))
        return
    if made and job.task.slices.pending:
        summary = answer.summary or (answer.commit and answer.commit.summary)
        slicing.close_slice(slot, job, built_on, made, summary or made.no_change)
        return
    change = made and transplant.describe(
        job, built_on.base, made.tree, made.commit, made.no_change or "empty", made.adds_tasks
    )
    if not (made and change) or (change.no_change and not made.no_change):
        _nothing_done(slot, job, keeps_work=built_on.base != built_on.commit)
        return
    if job.task.approved_by("agent") and change.id == job.change.id:
        drop_lessons(job)
    refusal = [e.WorkRefused(Verification(False, change.content, *made.refusal))] if made.refusal else []
    if made.refusal:
        job.run.tell("failed", f"{made.refusal[0]} failed", slot.number, job.task.id)
    job.finish(change, *refusal, work=(built_on.base, made.tree, made.commit))
    job.must_rebase = False


def _nothing_done(slot: Slot, job: Job, *, keeps_work: bool) -> None:
    reason = "the session changed nothing"
    if job.set_aside:
        reason += " but files that git ignores"
    if job.task.is_sweep:
        job.run.tell("note", "the sweep found nothing to add", slot.number)
        job.record(e.Deleted())
    elif keeps_work or job.task.slices.pending:
        job.fail(slot.number, reason)
    else:
        restart = [] if job.task.state == "implement" else [e.Restarted(reason)]
        job.fail(slot.number, reason, *restart, also=drop_work(job.run.store, job.task.key))
