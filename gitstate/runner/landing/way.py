"""What every way to land provides."""

from collections.abc import Sequence

from gitstate.model.run.landing import Outcome
from gitstate.runner.config import Destination
from gitstate.runner.context import Run
from gitstate.runner.job import Job
from gitstate.runner.worktrees.slot import Slot


class WayToLand:
    """Where finished work goes, and how it gets there. It holds no state."""

    destination = Destination()

    def check(self, run: Run) -> None:
        """Raises `GrindError` for whatever would stop it, before any session is paid for."""

    def begin(self, run: Run, named: list[str]) -> None:
        """Catches up on what has happened since the last run."""

    def land(self, slot: Slot, jobs: Sequence[Job]) -> tuple[Outcome, str]:
        """Takes tasks whose gates are all open. Also returns why the remote was out of reach, if it was."""
        return "done", ""
