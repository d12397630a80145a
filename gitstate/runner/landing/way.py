"""What every way to land provides."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from gitstate.model.run.landing import Outcome

if TYPE_CHECKING:
    from gitstate.runner.context import Run
    from gitstate.runner.job import Job
    from gitstate.runner.worktrees.slot import Slot


class WayToLand:
    """Where finished work goes. It holds no state, and its defaults are those of `--land local`."""

    description = ""
    """What the banner adds to the target's name."""
    lands: Literal["target", "request", "nothing"] = "target"
    starts_from_remote = False
    """Whether work starts from the remote's branch, and so may be pushed."""
    edits_queue = True
    """Whether a task's commit takes its entry out of the queue file."""

    def check(self, run: "Run") -> None:
        """Raises `GrindError` for whatever would stop it, before any session is paid for."""

    def begin(self, run: "Run", named: list[str]) -> None:
        """Catches up on what has happened since the last run."""

    def land(self, slot: "Slot", jobs: Sequence["Job"]) -> tuple[Outcome, str]:
        """Takes tasks whose gates are all open. Also returns why the remote was out of reach, if it was."""
        return "done", ""
