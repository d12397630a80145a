"""`--land push`: one atomic push moves the remote's branch and removes the leases."""

import random
import time
from collections.abc import Sequence
from contextlib import nullcontext

from gitstate.actions.hooks.chaining import has_users_hook
from gitstate.actions.hooks.installation import hooks_folder
from gitstate.errors import GrindError
from gitstate.model.guidance import REFUSED_THE_PUSH
from gitstate.model.run.landing import Outcome, Rules
from gitstate.runner.config import Destination
from gitstate.runner.control import Ending
from gitstate.runner.job import Job
from gitstate.runner.landing.train import Train
from gitstate.runner.landing.way import WayToLand
from gitstate.runner.worktrees.slot import Slot
from gitstate.store.remote import Denied, Push, Raced, Rejected, Remote, Unreachable

_MOST_REFUSALS = 8
_LONGEST_BACKOFF = 5.0
_WORTH_A_TURN = 0.5
"""Seconds of checking above which a lost race costs more than the push that takes a turn."""
_AFTER_REFUSAL = "The work is kept, and needs no further session."


class LandByPush(WayToLand):
    """The way to land that pushes to the remote's branch.

    A holder that has lost its lease cannot land. The user's own unpushed commits stay private.
    """

    destination = Destination(description=", pushed", starts_from_remote=True)

    def land(self, slot: Slot, jobs: Sequence[Job]) -> tuple[Outcome, str]:
        claims = slot.run.claims
        try:
            return _PushTrain(slot, jobs).go(Rules(has_remote=True, takes_turns=bool(claims)))
        finally:
            if claims:
                claims.turns.give_up()


class _PushTrain(Train):
    _failed_pushes = 0
    _refusals = 0
    """Failures in a row while the branch stood still."""

    @property
    def remote(self) -> Remote:
        assert self.run.target.remote
        return self.run.target.remote

    def take_turn(self, *, has_lost_race: bool) -> str:
        claims, results = self.run.claims, (job.task.verification for job in self.jobs.values())
        assert claims
        if max((result.seconds for result in results if result), default=0) < _WORTH_A_TURN:
            return "done"
        return "done" if claims.turns.take(self.run.holder, has_lost_race=has_lost_race) else "out_of_turn"

    def vet(self) -> str:
        """The hook and the upload of large files come first: they may take minutes, and the push must not."""
        result = super().vet()
        if result != "done":
            return result
        try:
            if has_users_hook(hooks_folder(self.run.repository), "pre-push"):
                self.remote.try_push(self._branch_push)
            self.remote.upload_large_files(self._branch_push)
        except (Rejected, Unreachable) as cause:
            return self._after_failure(cause)
        return "done"

    def move(self) -> str:
        run, claims, keys = self.run, self.run.claims, [task.key for task in self.tasks]
        if run.target.tip() != self.tip:
            return "raced"
        with claims.landing(keys) if claims else nullcontext():
            try:
                self.remote.push(
                    [self._branch_push, *(claims.fence(keys) if claims else ())], holding=self.held_permit
                )
            except (Rejected, Unreachable) as cause:
                if (result := self._after_failure(cause)) != "done":
                    return result
            if not run.repository.is_ancestor(
                self.top, run.target.tip()
            ):  # A clone of one branch tracks no other.
                self.remote.fetch(run.target.branch, state=False)
            self.conclude()
        run.target.follow(self.remote, self.tasks)
        return "done"

    def defer(self) -> None:
        super().defer()
        self.run.control.last_word = self.tip, Ending("push_refused", f"{self.obstacle}\n{_AFTER_REFUSAL}", 1)

    @property
    def _branch_push(self) -> Push:
        return Push(f"refs/heads/{self.run.target.branch}", self.top)

    def _after_failure(self, cause: GrindError) -> str:
        """Asks the remote what really happened. Raises `Unreachable` if it cannot say."""
        run = self.run
        may_pass = isinstance(cause, Raced | Unreachable)
        self._failed_pushes += 1
        if may_pass and self._failed_pushes > 1:
            time.sleep(random.uniform(0, min(0.05 * 2 ** min(self._failed_pushes, 16), _LONGEST_BACKOFF)))
        self.remote.fetch(run.target.branch, state=bool(run.claims))
        if run.repository.is_ancestor(self.top, run.target.tip()):  # Only the answer was lost.
            return "done"
        self._refusals = self._refusals + 1 if run.target.tip() == self.tip else 0
        if self._refusals < (_MOST_REFUSALS if may_pass else 1):
            return "raced"
        self.obstacle = f"{self.remote.name} {REFUSED_THE_PUSH} {run.target.branch}: {cause}"
        # A host may refuse what one task does, such as editing a workflow file. Halving finds that task.
        return "refused" if may_pass or isinstance(cause, Denied) else "in_the_way"
