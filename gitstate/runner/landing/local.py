"""`--land local`: this clone's own branch moves, and nothing is pushed but state."""

from collections.abc import Sequence

from gitstate.actions.checkout import InTheWay, fast_forward
from gitstate.actions.transact import transact
from gitstate.model.events import LandingAnnounced
from gitstate.model.run.landing import Outcome, Rules
from gitstate.runner.job import Job
from gitstate.runner.landing.train import Train
from gitstate.runner.landing.way import WayToLand
from gitstate.runner.worktrees.slot import Slot


class LandLocally(WayToLand):
    """The way to land that moves this clone's own branch.

    On a shared queue the remote is told first, so that no other clone lands the task again.
    """

    def land(self, slot: Slot, jobs: Sequence[Job]) -> tuple[Outcome, str]:
        is_shared = bool(slot.run.claims)
        return _LocalTrain(slot, jobs).go(Rules(has_remote=is_shared, announces=is_shared))


class _LocalTrain(Train):
    def announce(self) -> str:
        run, clone = self.run, self.run.store.place
        assert run.claims
        events = {job.task.key: [LandingAnnounced(change.commit, clone)] for job, change in self.stack}
        transact(run.workspace, dict.fromkeys(events, lambda task: events[task.key]), is_holder=True)
        return "done" if run.claims.renew(list(events)) else "refused"

    def move(self) -> str:
        run = self.run
        with run.store.locked():  # Git refuses a second merge in one checkout.
            try:
                if run.target.tip() != self.tip:
                    return "raced"
                fast_forward(run.workspace, run.target.branch, self.tip, self.top, self.tasks)
            except InTheWay as cause:
                self.obstacle = str(cause)
                return "in_the_way" if run.target.tip() == self.tip else "raced"
            self.conclude()  # Before anybody reads the queue file without these entries.
        return "done"
