"""What every way to land provides."""

from collections.abc import Callable, Container, Sequence

from gitstate.model.decide import Policy
from gitstate.model.run.landing import Outcome
from gitstate.model.task import Task
from gitstate.runner.config import Destination
from gitstate.runner.context import Run
from gitstate.runner.job import Job
from gitstate.runner.worktrees.slot import Slot

Follower = Callable[[Container[str]], list[Task]]
"""Is given the keys of the tasks that a run holds, and returns the waiting tasks that need it again."""


class WayToLand:
    """Where finished work goes, and how it gets there. It holds no state."""

    destination = Destination()

    def check(self, run: Run) -> None:
        """Raises `GrindError` for whatever would stop it, before any session is paid for."""

    def follower(self, run: Run, policy: Policy) -> Follower:
        """What watches, for this run, the work that has been offered and has yet to land."""
        return lambda held: []

    def land(self, slot: Slot, jobs: Sequence[Job]) -> tuple[Outcome, str]:
        """Takes tasks whose gates are all open. Also returns why the remote was out of reach, if it was."""
        return "done", ""
