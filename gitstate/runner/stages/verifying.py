"""Verifying a task's change: its check has to pass, and not because the change has weakened it."""

from msgspec.structs import replace

from gitstate.model import events as e
from gitstate.model.guidance import MEND_THE_TARGET, NOT_MENDED
from gitstate.model.text import clip
from gitstate.model.values import Audit, Change, Verification
from gitstate.runner.control import Ending
from gitstate.runner.job import Job
from gitstate.runner.landing.transplant import content
from gitstate.runner.stages.auditing import audit_change
from gitstate.runner.stages.checking import has_passed, run_once, run_twice
from gitstate.runner.worktrees.slot import Slot
from gitstate.sandbox.process import shell
from gitstate.views.slot_phases import WAITING_FOR_SESSIONS

_QUICK = 3.0
"""Seconds under which a check is worth running once more, though a session waits for the slot."""
_WEAKENED = """\
The check passes only because this change weakens it:
{edits}
Put those parts back as the target has them, and make the code pass. If the task calls for these edits, \
leave them and say why: a person will decide.

With the target's version of those parts, the check fails:
{failure}"""


def check(slot: Slot, job: Job, commit: str, *, retry: bool = True, subject: str = "") -> Verification:
    """Verifies a commit. A pass is never run again. A failure is, once and alone, before it counts."""
    run, command, id = job.run, job.run.config.verify_command, content(job, commit)
    if has_passed(job, id):
        return Verification(True, id, command)
    outcome = (run_twice if retry else run_once)(slot, job, commit, shell(command), subject=subject)
    if not outcome.output:
        run.checks.passed.add(id)
    return Verification(
        not outcome.output, id, command, outcome.output, outcome.flaky, outcome.seconds, counts=outcome.counts
    )


def verify(slot: Slot, job: Job, *, is_repeat: bool = False) -> None:
    # A queue file that has come or gone gives the same commit's content another id.
    if (id := content(job, job.change.commit)) != job.change.content:
        job.revise(replace(job.change, content=id))
    result, audit = check_and_audit(slot, job, job.change, job.change.commit)
    if audit and not result.passed:  # The base is beside the point: it may be the task to mend that.
        job.run.tell("failed", f"the check is weakened: {audit.weakened[0]}", slot.number, job.task.id)
        job.record(e.Verified(result, audit=audit))
    else:
        result = replace(result, flaky=True) if is_repeat and result.passed else result
        judge(slot, job, result, audit, is_repeat=is_repeat)


def check_and_audit(slot: Slot, job: Job, change: Change, commit: str) -> tuple[Verification, Audit | None]:
    """Verifies a change, and audits its tests if it passes.

    A weakened check fails once, for the sake of a fix. After that it passes, and its audit holds the task.

    The audit is None where the log needs no new one.
    """
    result, task, config = check(slot, job, commit), job.task, job.run.config
    if not result.passed or (task.audit and task.audit.change == change.id):
        return result, None
    if task.is_ordered_revert and task.change == change:  # It is meant to take the task's tests away.
        return result, None
    is_free = job.has_idle_slot if config.has_check_pool else 0 < result.seconds < _QUICK
    has_time = is_free and slot.is_disposable and config.settings.try_new_tests
    audit, failure = audit_change(slot, job, change.id, change.base, commit, has_time=has_time)
    has_fix_left = task.failures.get("verification", 0) < task.cap("verification")
    awaits_check = task.state == "verify" and not config.is_merge
    if failure and awaits_check and has_fix_left and not task.has_weakened_check():
        edits = "\n".join(f"- {item}" for item in audit.weakened)
        output = _WEAKENED.format(edits=clip(edits, 1500), failure=failure)
        return replace(result, passed=False, output=output, counts=None), audit
    return result, audit if task.audit or audit != Audit(change.id) else None


def judge(
    slot: Slot, job: Job, result: Verification, audit: Audit | None = None, *, is_repeat: bool = False
) -> None:
    """Logs the result, unless the base fails as well: then the failure is not the task's."""
    run = job.run
    baseline = (
        None
        if result.passed or (job.named and not run.config.is_merge)
        else check(slot, job, job.change.base, subject=f"{run.config.target} without the change")
    )
    if baseline is None or baseline.passed:
        if not result.passed:
            run.tell("failed", f"verification failed: {result.command}", slot.number, job.task.id)
        job.record(e.Verified(result, audit=audit) if job.task.state == "verify" else e.WorkRefused(result))
        return
    is_known = run.control.last_word and run.control.last_word[0] == job.change.base
    if (run.config.has_check_pool or run.checks.has_sessions()) and not (is_repeat or is_known):
        _repeat_without_sessions(slot, job)
        return
    cause = f"{run.config.target} already fails `{result.command}`"
    job.record(e.Deferred(f"{cause}, {NOT_MENDED}"))
    ending = Ending(
        "target_failing",
        f"{cause} without any task's change:\n{baseline.output}\n"
        f"No task was charged. {MEND_THE_TARGET}" + run.config.sandbox.advice(baseline.output),
        1,
    )
    # Work from an earlier run cost nothing to try, and the task that mends the target may be next.
    if job.has_had_session:
        run.control.end(ending)
    run.control.last_word = job.change.base, ending


def _repeat_without_sessions(slot: Slot, job: Job) -> None:
    """An agent's own tests may have held a port or a database that both checks needed."""
    job.run.tell("phase", WAITING_FOR_SESSIONS, slot.number, job.task.id)
    with job.run.checks.without_sessions():
        if job.task.state == "verify":
            verify(slot, job, is_repeat=True)
        elif not (result := check(slot, job, job.change.commit)).passed:
            judge(slot, job, result, is_repeat=True)
