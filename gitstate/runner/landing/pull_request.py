"""`--land pull-request`: finished work goes to a branch on the remote, to be merged there."""

from collections.abc import Sequence
from contextlib import suppress

from gitstate.forges.errors import Outage
from gitstate.model.apply import Refused
from gitstate.model.decide import Policy
from gitstate.model.run.landing import Outcome
from gitstate.runner.config import Destination
from gitstate.runner.context import Run
from gitstate.runner.issues import confirm_issues
from gitstate.runner.job import Job
from gitstate.runner.landing.way import Follower, WayToLand
from gitstate.runner.pull_requests.following import RequestFollower
from gitstate.runner.pull_requests.opening import check_forge, open_pull_request
from gitstate.runner.scheduling.claims import LeaseLost
from gitstate.runner.worktrees.slot import Slot
from gitstate.store.remote import Unreachable


class OpenPullRequest(WayToLand):
    """The way to land that opens a pull request. Hosts merge by text, so it leaves queue files alone."""

    destination = Destination(
        description=", by pull request", lands="request", starts_from_remote=True, edits_queue=False
    )

    def check(self, run: Run) -> None:
        check_forge(run)

    def follower(self, run: Run, policy: Policy) -> Follower:
        return RequestFollower(run, policy).look

    def land(self, slot: Slot, jobs: Sequence[Job]) -> tuple[Outcome, str]:
        try:
            for job in jobs:
                with suppress(Refused, LeaseLost):  # Its standing says what happened.
                    confirm_issues(slot.run, [job])
                    open_pull_request(slot, job)
        except (Outage, Unreachable) as cause:
            return "unreachable", str(cause)
        return "done", ""
