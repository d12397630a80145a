"""Running a check on a commit as it was made."""

from typing import NamedTuple

from gitstate.evidence.counts import count_tests
from gitstate.model.values import Counts
from gitstate.runner.job import Job
from gitstate.runner.stages.part_checks import failure_in_parts
from gitstate.runner.worktrees.commands import execute, log_path
from gitstate.runner.worktrees.dependencies import SetupFailed, set_up
from gitstate.runner.worktrees.slot import Slot
from gitstate.sandbox.process import shell, tail
from gitstate.views.slot_phases import WAITING_TO_CHECK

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


def run_once(
    slot: Slot, job: Job, commit: str, argv: list[str], *, trial: str = "", subject: str = ""
) -> CheckOutcome:
    """Runs a check on a commit.

    `trial` is the phase to show for a run that is not the task's own check, and is not counted.
    `subject` says what the commit is, where it is not the task's work.
    """
    with job.run.checks.shared(lambda: _show(slot, job, WAITING_TO_CHECK)):
        return _execute(slot, job, commit, argv, trial, subject)


def run_twice(
    slot: Slot, job: Job, commit: str, argv: list[str], *, trial: str = "", subject: str = ""
) -> CheckOutcome:
    """Runs a check on a commit. A failure is run again, alone, before it counts."""
    outcome = run_once(slot, job, commit, argv, trial=trial, subject=subject)
    if not outcome.output:
        return outcome
    with job.run.checks.alone(lambda: _show(slot, job, WAITING_TO_CHECK)):
        outcome = _execute(slot, job, commit, argv, trial, subject, is_repeat=True)
    return outcome._replace(flaky=not outcome.output)


def _execute(
    slot: Slot, job: Job, commit: str, argv: list[str], trial: str, subject: str, *, is_repeat: bool = False
) -> CheckOutcome:
    slot.go_to(commit)
    try:
        if set_up(slot, job.task):
            slot.reset(commit)
    except SetupFailed as failure:
        return CheckOutcome(str(failure))
    phase = trial or f"verifying {subject or job.task.next_slice}".strip()
    _show(slot, job, f"{phase} again, after a failure" if is_repeat else phase)
    if not trial:
        job.run.tally.count_check()
    log = log_path(slot, job.task, "trial" if trial else "verify")
    seconds, output = execute(slot, argv, job.task, "verify", log=log)
    if not (output or trial or subject) and argv == shell(job.run.config.verify_command):
        output = failure_in_parts(slot, job, commit)
    slot.rest()
    return CheckOutcome(output, round(seconds, 3), None if output else count_tests(tail(log, _COUNTED_TAIL)))


def _show(slot: Slot, job: Job, phase: str) -> None:
    job.run.tell("phase", phase, slot.number, job.task.id)
