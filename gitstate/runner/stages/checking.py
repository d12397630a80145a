"""Running a check on a commit as it was made."""

from typing import NamedTuple

from gitstate.evidence.counts import count_tests
from gitstate.model.values import Counts
from gitstate.runner.job import Job
from gitstate.runner.worktrees.slot import SetupFailed, Slot
from gitstate.sandbox.process import tail

_COUNTED_TAIL = 2**20


class CheckOutcome(NamedTuple):
    """How a check ended."""

    output: str
    """Empty if it passed."""
    seconds: float = 0
    counts: Counts | None = None
    flaky: bool = False


def has_passed(job: Job, content: str) -> bool:
    """Whether that content is known to pass the run's verify command."""
    run = job.run
    return content in run.checks.passed or run.store.index.has_passed(content, run.config.verify_command)


def run_once(slot: Slot, job: Job, commit: str, argv: list[str], *, is_counted: bool = True) -> CheckOutcome:
    with job.run.checks.shared():
        return _execute(slot, job, commit, argv, is_counted=is_counted)


def run_twice(slot: Slot, job: Job, commit: str, argv: list[str], *, is_counted: bool = True) -> CheckOutcome:
    """A failure is run again, alone, before it counts."""
    outcome = run_once(slot, job, commit, argv, is_counted=is_counted)
    if not outcome.output:
        return outcome
    with job.run.checks.alone():
        outcome = _execute(slot, job, commit, argv, is_counted=is_counted)
    return outcome._replace(flaky=not outcome.output)


def _execute(slot: Slot, job: Job, commit: str, argv: list[str], *, is_counted: bool) -> CheckOutcome:
    slot.go_to(commit)
    try:
        if slot.set_up(job.task):
            slot.reset(commit)
    except SetupFailed as failure:
        return CheckOutcome(str(failure))
    if is_counted:
        job.run.tally.count_check()
    log = slot.log_path(job.task, "verify" if is_counted else "trial")
    seconds, output = slot.execute(argv, job.task, "verify", log=log)
    slot.rest()
    return CheckOutcome(output, round(seconds, 3), None if output else count_tests(tail(log, _COUNTED_TAIL)))
