"""Watching the pull requests that tasks wait for, to tell a run which of them need it."""

import time
from collections.abc import Container
from contextlib import suppress
from functools import cache

from gitstate.actions.settle import refresh
from gitstate.actions.transact import record
from gitstate.errors import Interrupted
from gitstate.forges.errors import ForgeError, Outage
from gitstate.forges.forge import Forge
from gitstate.git.process import GitError
from gitstate.model import events as e
from gitstate.model.apply import Refused
from gitstate.model.decide import Policy
from gitstate.model.entry_text import digest_of
from gitstate.model.task import Task
from gitstate.runner.context import Run
from gitstate.runner.control import Ending
from gitstate.runner.job import Job
from gitstate.runner.pull_requests import description, ending
from gitstate.runner.pull_requests.branch import Obstacle, find_branch
from gitstate.runner.pull_requests.forge import branch_remote, forge_of, recorded_request
from gitstate.runner.pull_requests.news import News, read_news
from gitstate.store.remote import Unreachable

_LONGEST_WAIT = 90
"""Seconds for a rate limit. No task is started meanwhile, so a longer one is left to a later look."""
_INTERVALS_BETWEEN_MERGES = 30
"""After the forge has refused a merge, it is tried again this seldom, unless the request changes."""


class RequestFollower:
    """Asks the forge about each open request, at a run's start and then every `forge_interval`.

    It takes no lease. Whatever must happen only once is left to the slot that then claims the task.
    """

    def __init__(self, run: Run, policy: Policy) -> None:
        self._run = run
        self._policy = policy
        self._asked: dict[str, tuple[float, bool]] = {}
        """By task, when it was last asked about, and whether it was blocked then."""
        self._merges: dict[str, tuple[object, float]] = {}
        """By task, how its request stood at the last try at merging, and when that was."""
        self._told: dict[str, str] = {}
        self._due: dict[str, Task] = {}
        self._tip = ""

    def look(self, held: Container[str]) -> list[Task]:
        """The tasks whose requests need a slot. `held` are the keys of those that the run has already."""
        run, forge = self._run, cache(lambda: forge_of(self._run, _LONGEST_WAIT))
        if self._tip != run.target.tip():  # A request may have been merged, or have fallen behind.
            self._tip, self._asked = run.target.tip(), {}
        tasks = [task for task in run.store.board.started() if task.key not in held and self._is_ours(task)]
        # One that has changed since it was asked about has been attended to, here or elsewhere.
        self._due = {task.key: task for task in tasks if self._due.get(task.key) == task}
        for task in filter(self._is_to_ask, tasks):
            self._asked[task.key] = time.monotonic(), bool(task.block)
            try:
                # Interrupted: the run is ending. Refused: the task has moved on.
                with suppress(Interrupted, Refused):
                    if self._needs_a_slot(Job(run, task), forge()):
                        self._due[task.key] = task
                    else:
                        self._due.pop(task.key, None)
            except (ForgeError, GitError, Unreachable) as cause:
                self._tell(task, f"its pull request could not be looked at: {cause}")
                if isinstance(cause, Outage):  # The others would each wait for it too.
                    self._asked |= {x.key: (time.monotonic(), bool(x.block)) for x in tasks}
                    break
        return list(self._due.values())

    def _is_ours(self, task: Task) -> bool:
        named = self._policy.named
        is_wanted = task.target == self._run.config.target and (task.key in named or not named)
        return bool(task.pull_request and is_wanted and not (task.untrusted or task.frozen))

    def _is_to_ask(self, task: Task) -> bool:
        at, was_blocked = self._asked.get(task.key, (None, False))
        is_time = at is None or time.monotonic() - at >= self._run.settings.forge_interval
        return (is_time or was_blocked != bool(task.block)) and not self._run.workspace.lease_on(task.key)

    def _needs_a_slot(self, job: Job, forge: Forge) -> bool:
        run, task = job.run, job.task
        assert task.pull_request
        request = recorded_request(forge, task.pull_request)
        if ending.has_ended(job, request):
            try:
                ending.conclude(job, request)
            except Obstacle as cause:
                self._defer(task, str(cause))
            refresh(run.workspace)
            return False
        if task.block and not task.definition.issue:  # The task of an issue says so there.
            key = f"{task.key} blocked {digest_of(task.block.reason, repr(task.failures))}"
            forge.project.comment_once(request.number, key, description.blocked(job))
        if not task.awaits_pull_request() or request.is_queued:
            return False
        branch = find_branch(job, branch_remote(run, forge).remote)
        if not run.workspace.has_work(task):
            return False
        news = read_news(job, forge, request, branch)
        if news.ci.inherited:
            names = ", ".join(check.name for check in news.ci.inherited)
            self._tell(task, f"{names} fails on {run.config.target} too, so the task is not sent to fix it")
        has_feedback = news.discussion.news and run.settings.auto_rework
        is_to_update = news.needs_update or (news.is_behind and task.key in self._policy.named)
        has_work = news.has_others_work or has_feedback or news.ci.failures or is_to_update
        return bool(has_work or task.deferred or self._is_to_merge(task, news))

    def _is_to_merge(self, task: Task, news: News) -> bool:
        settings = self._run.settings
        if not settings.auto_merge or news.ci.is_running:
            return False
        if reason := news.why_not_ready():
            if not news.ci.inherited:
                self._tell(task, f"{news.request.url} is not merged yet: {reason}")
            return False
        standing = news.request.head, news.ci.checks, news.discussion.approvals
        before, at = self._merges.get(task.key, (None, 0))
        if before == standing and time.monotonic() - at < _INTERVALS_BETWEEN_MERGES * settings.forge_interval:
            return task.key in self._due  # It may still wait for a slot.
        self._merges[task.key] = standing, time.monotonic()
        return True

    def _defer(self, task: Task, reason: str) -> None:
        run = self._run
        if not task.awaits_pull_request():  # It finds out for itself, when it is next to be pushed.
            return
        if task.deferred != reason:
            record(run.workspace, task, e.Deferred(reason))
        run.control.last_word = run.target.tip(), Ending("pull_request_failed", f"{task.id}: {reason}", 1)

    def _tell(self, task: Task, text: str) -> None:
        if self._told.get(task.key) != text:
            self._told[task.key] = text
            self._run.tell("note", text, None, task.id)
