"""Reading an open pull request, to see what it needs. Nothing is logged here."""

from typing import NamedTuple

from gitstate.errors import Interrupted
from gitstate.forges.forge import Forge, Request
from gitstate.runner.job import Job
from gitstate.runner.pull_requests.branch import Branch, has_others_work, holds_the_change
from gitstate.runner.pull_requests.ci import Ci, read_ci
from gitstate.runner.pull_requests.feedback import Discussion, read_discussion
from gitstate.runner.pull_requests.history import history_of

_PAUSES = (0.5, 1, 2)
"""Seconds before each time that we ask again, while the forge works out whether a request can be merged."""


class News(NamedTuple):
    """How an open pull request stands."""

    request: Request
    has_others_work: bool
    discussion: Discussion
    ci: Ci
    """Empty unless the request's head is the task's verified change."""
    is_behind: bool

    @property
    def needs_update(self) -> bool:
        """A push starts CI afresh, so on a busy target none would ever finish. A conflict cannot wait."""
        return self.is_behind and not (self.ci.is_running and self.request.mergeable)

    @property
    def is_ready(self) -> bool:
        return not self.why_not_ready()

    def why_not_ready(self) -> str:
        """What keeps `--auto-merge` from merging it."""
        reasons = {
            "no CI has reported on its verified head": not self.ci.checks,
            "its CI has not passed": not self.ci.has_passed,
            "a request for a change has not been dealt with": bool(self.discussion.news),
            ", and ".join(self.discussion.objections): bool(self.discussion.objections),
            "it is a draft, or the forge's rules are not met": self.request.is_held,
            "the forge does not say that it is free of conflicts": not self.request.mergeable,
        }
        return next((reason for reason, applies in reasons.items() if applies), "")


def read_news(job: Job, forge: Forge, request: Request, branch: Branch) -> News:
    run = job.run
    # Just after a push, the forge may still show the head before.
    is_verified = request.head == branch.tip and holds_the_change(job, branch.tip)
    ci = read_ci(job, forge, branch.tip) if is_verified else Ci([], [], [], False)
    is_behind = job.change.base != run.target.tip()
    if branch.tip and not (is_behind or is_verified):  # A force-push may have dropped the target's commits.
        is_behind = not run.repository.is_ancestor(job.change.base, branch.tip)
    if (is_behind and ci.is_running) or (run.settings.auto_merge and ci.has_passed):
        request = _settled(job, forge, request)
    discussion = read_discussion(forge, request, history_of(job).remarks)
    return News(request, has_others_work(job, branch.tip), discussion, ci, is_behind)


def _settled(job: Job, forge: Forge, request: Request) -> Request:
    for pause in _PAUSES:
        if request.mergeable is not None or request.is_held:
            break
        if job.run.control.stop.wait(pause):
            raise Interrupted
        again = forge.request(request.number)
        if (again.head, again.state) != (request.head, "open"):
            break  # What we know of its CI is for the head before.
        request = again
    return request
