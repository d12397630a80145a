"""Landing by pull request, and rework from what its reviewers say."""

from gitstate.runner.pull_requests.following import follow_requests
from gitstate.runner.pull_requests.opening import check_gh, open_pull_request
from gitstate.runner.pull_requests.rework import rework_from_threads

__all__ = ["check_gh", "follow_requests", "open_pull_request", "rework_from_threads"]
