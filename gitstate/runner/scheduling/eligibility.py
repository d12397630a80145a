"""Which of the ready tasks this run can take, and in what order."""

import random
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from itertools import islice

from gitstate.actions.completion import landing_below
from gitstate.actions.settle import read_trailers
from gitstate.model import schedule
from gitstate.model.task import Task
from gitstate.model.workflow import AT_GATE
from gitstate.runner.context import Run
from gitstate.runner.landing.target import NEWER_ENTRY
from gitstate.runner.oversight.limits import task_overspent
from gitstate.store import refs
from gitstate.views.reverts import reverted

_LOOK_AHEAD = 64
_CROWD = 8


class Eligibility:
    def __init__(self, run: Run, named: Sequence[Task]) -> None:
        self._run = run
        self.named = [task.key for task in named]
        self._put_down_in: dict[str, object] = {}
        self._tags = {tag.strip().lower() for tag in run.settings.tag.split(",") if tag.strip()}

    def candidates(self, running: Sequence[Task] = (), *, spread: bool = False) -> Iterator[Task]:
        """Best first. Notes why the others are passed over."""
        tasks = self._eligible({task.key for task in running})
        return _apart_first(_shuffled(tasks) if spread else tasks, cache(lambda: self._busy_paths(running)))

    def objection(self, task: Task) -> str:
        """What this run has against a task that the schedule would allow."""
        run, named = self._run, task.key in self.named
        if self._tags and not named and self._tags.isdisjoint(tag.lower() for tag in task.definition.tags):
            return f"it has no tag of this run ({run.settings.tag})"
        if task.change and task.target != run.config.target and not named:
            return f"its work is for {task.target}"
        if task.pull_request and run.settings.land != "pull-request" and not run.config.is_merge:
            return "it has a pull request; go on with: git grind run --land pull-request"
        if task.state == "merge" and run.settings.land == "none":
            return "it is ready to land"
        if task.deferred and self._put_down_in.get(task.key) == self._circumstances(task):
            return task.deferred
        if task.state not in ("verify", "merge") and (reason := task_overspent(run.settings, task.usage)):
            return reason
        lease = run.workspace.lease_on(task.key)
        if lease and refs.TASK_LOCKS + task.key not in run.workspace.leases.held:
            return f"it is being worked by {lease.holder}"
        if run.target.has_newer_entry(task):
            return NEWER_ENTRY
        if named:
            return ""
        if task.change and not task.claim and not run.workspace.has_work(task):
            return "its work is in another clone; to do it again here, name it"
        return self._missing_dependency(task)

    def note_put_down(self, task: Task) -> None:
        self._put_down_in[task.key] = self._circumstances(task)

    def _circumstances(self, task: Task) -> object:
        """A task that was deferred waits for the target to move, or for its entry to be edited."""
        entry = self._run.store.board.entry(task.key)
        return self._run.target.tip(), entry and entry.source and entry.source.digest

    def hold(self, task: Task) -> str:
        if self._run.config.force and task.state in AT_GATE and not (task.held or task.frozen):
            return ""
        return schedule.hold(task, self._run.store.board.blockers(task), named=task.key in self.named)

    def _eligible(self, running: set[str]) -> Iterator[Task]:
        board, passed_over = self._run.store.board, self._run.tally.passed_over
        named = (
            card.task
            for key in self.named
            if (card := board.card(key)) and card.task.is_open and not self.hold(card.task)
        )
        for task in named if self.named else board.ready():
            if task.key in running:
                continue
            if reason := self.objection(task):
                passed_over[task.key] = reason
            else:
                passed_over.pop(task.key, None)
                yield task

    def _busy_paths(self, running: Sequence[Task]) -> list[str]:
        """The files of the tasks under way, in this run or any other."""
        leased = (
            self._run.store.board.card(key) for key, _ in self._run.workspace.leases.live(refs.TASK_LOCKS)
        )
        return list(
            {path for task in (*running, *(card.task for card in leased if card)) for path in _files(task)}
        )

    def _missing_dependency(self, task: Task) -> str:
        """A dependency is released only when its work is in the base that the dependant starts from."""
        run = self._run
        for id in task.definition.blocked_by:
            blocker = next(iter(run.store.index.tasks_with_id(id)), None)
            if not (blocker and (landing := blocker.landing)):
                continue
            if not self._is_in_target(blocker, landing.commit):
                there = f"{landing.target} as {landing.commit[:7]}"
                fault = f"landed on {there} and is not in {run.config.target} here"
            elif any(undone.key == blocker.key for undone, _ in reverted(run.workspace, run.target.place)):
                fault = "was reverted"
            else:
                continue
            command = f"git grind run {shlex.quote(task.id)}"
            return f"it waits for {id}, which {fault}; to start all the same: {command}"
        return ""

    def _is_in_target(self, landed: Task, commit: str) -> bool:
        """By its commit; after a rebase, by its trailer; after a squash or a new message, by its patch."""
        run, target = self._run, self._run.target
        if run.repository.is_ancestor(commit, target.tip()):
            return True
        read_trailers(run.workspace, target.branch)
        return bool(
            run.store.index.commits_naming(target.place, landed.id)
            or landing_below(run.workspace, landed, target.branch, target.tip())
        )


def _shuffled(tasks: Iterator[Task]) -> Iterator[Task]:
    """Runners that lost the same race would otherwise meet again over the next task."""
    first = list(islice(tasks, _CROWD))
    yield from sorted(first, key=lambda task: (schedule.rank(task, 0), random.random()))
    yield from tasks


def _apart_first(tasks: Iterable[Task], busy: Callable[[], list[str]]) -> Iterator[Task]:
    """Tasks that would touch the same files as a running one come last."""
    overlapping: list[Task] = []
    for task in tasks:
        if len(overlapping) < _LOOK_AHEAD and any(
            _overlap(path, other) for path in _files(task) for other in busy()
        ):
            overlapping.append(task)
        else:
            yield task
    yield from overlapping


def _files(task: Task) -> list[str]:
    source = task.definition.source
    return [path.removeprefix("./").rstrip("/") for path in source.files] if source else []


def _overlap(one: str, other: str) -> bool:
    return any(a == b or a.startswith(f"{b}/") or fnmatchcase(a, b) for a, b in ((one, other), (other, one)))
