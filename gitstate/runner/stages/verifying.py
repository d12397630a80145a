"""Running the verify command on a commit as it was made."""

from typing import NamedTuple

from gitstate.model import events as e
from gitstate.model.values import Verification
from gitstate.runner.control import Ending
from gitstate.runner.job import Job
from gitstate.runner.landing.transplant import content
from gitstate.runner.worktrees.slot import SetupFailed, Slot
from gitstate.sandbox.process import shell


class CheckOutcome(NamedTuple):
    output: str
    """Empty if it passed."""
    flaky: bool
    seconds: float


def check(slot: Slot, job: Job, commit: str, *, retry: bool = True) -> Verification:
    """A pass is never run again. A failure is, once and alone, before it counts."""
    run, command, id = job.run, job.run.config.verify_command, content(job, commit)
    if id in run.checks.passed or run.store.index.has_passed(id, command):
        return Verification(True, id, command)
    run.tell("phase", "verifying", slot.number, job.task.id)
    outcome = run_twice(slot, job, commit, shell(command), retry=retry)
    if not outcome.output:
        run.checks.passed.add(id)
    return Verification(not outcome.output, id, command, outcome.output, outcome.flaky, outcome.seconds)


def run_twice(slot: Slot, job: Job, commit: str, argv: list[str], *, retry: bool = True) -> CheckOutcome:
    with job.run.checks.shared():
        seconds, output = _execute(slot, job, commit, argv)
    failed_once = bool(output)
    if failed_once and retry:
        with job.run.checks.alone():
            seconds, output = _execute(slot, job, commit, argv)
    return CheckOutcome(output, failed_once and not output, round(seconds, 3))


def verify(slot: Slot, job: Job) -> None:
    judge(slot, job, check(slot, job, job.change.commit))


def judge(slot: Slot, job: Job, result: Verification) -> None:
    """Logs the result, unless the base fails as well: then the failure is not the task's."""
    run = job.run
    baseline = (
        None
        if result.passed or (job.named and not run.config.is_merge)
        else check(slot, job, job.change.base)
    )
    if baseline is None or baseline.passed:
        if not result.passed:
            run.tell("failed", f"verification failed: {result.command}", slot.number, job.task.id)
        job.record(e.Verified(result) if job.task.state == "verify" else e.WorkRefused(result))
        return
    cause = f"{run.config.target} already fails `{result.command}`"
    job.record(e.Deferred(f"{cause}, and this task does not mend that"))
    ending = Ending(
        "target_failing",
        f"{cause} without any task's change:\n{baseline.output}\n"
        "No task was charged. Mend it, or name the task that will: git grind run ID"
        + run.config.sandbox.advice(baseline.output),
        1,
    )
    # Work from an earlier run cost nothing to try, and the task that mends the target may be next.
    if job.has_had_session:
        run.control.end(ending)
    run.control.last_word = job.change.base, ending


def _execute(slot: Slot, job: Job, commit: str, argv: list[str]) -> tuple[float, str]:
    slot.go_to(commit)
    try:
        if slot.set_up(job.task):
            slot.reset(commit)
    except SetupFailed as failure:
        return 0, str(failure)
    job.run.tally.count_check()
    result = slot.execute(argv, job.task, "verify")
    slot.rest()
    return result
