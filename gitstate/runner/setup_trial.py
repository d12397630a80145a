"""Proving the target's setup before a run is left alone. The slot keeps what it installs, for the run."""

from collections.abc import Sequence
from contextlib import suppress

from gitstate import toolchains
from gitstate.errors import GrindError, Interrupted
from gitstate.model.task import Task
from gitstate.model.values import Definition
from gitstate.runner.config import Committed
from gitstate.runner.context import Run
from gitstate.runner.scheduling.candidates import Candidates
from gitstate.runner.worktrees.dependencies import SetupFailed, set_up
from gitstate.runner.worktrees.recovery import recover
from gitstate.runner.worktrees.slots import open_slot, slot_holders, take_slots

_NO_TASK = Task("preflight", "", "implement", Definition(""))


def setup_command(run: Run) -> str:
    return run.settings.setup or toolchains.detect_setup(
        Committed(run.repository, run.config.start),
        run.repository.environ.get("PATH", ""),
        run.config.sandbox.tools_without_tokens,
        prefers_pip=toolchains.is_index_for_pip_alone(run.repository.environ),
    )


def require_setup(run: Run, named: Sequence[Task]) -> None:
    """Proves the setup before a run detaches. One in the foreground sets up first anyway."""
    candidates = Candidates(run, run.config.policy(named), [task.key for task in named])
    if run.settings.sweep or next(candidates.best_first(), None):
        with suppress(Interrupted):  # The run's time is up, which the run itself reports.
            prove_setup(run)


def prove_setup(run: Run) -> str:
    """Sets up the slot that a run would take first. Raises `GrindError` if that fails."""
    if run.settings.execution_mode == "current" or not setup_command(run):
        return "there is nothing to install"
    if 0 < run.settings.max_instances <= len(slot_holders(run)):
        return "not tried, since no slot is free"
    recover(run)  # The slot may hold a killed run's work.
    with open_slot(run, take_slots(run, 1)[0]) as slot:
        slot.reset(run.target.tip())
        try:
            set_up(slot, _NO_TASK)
        except SetupFailed as failure:
            advice = run.config.sandbox.advice(failure.output)
            raise GrindError(f"On {run.config.target}, {failure}{advice}") from None
    return f"the dependencies of {run.config.target} are installed in slot {slot.number}"
