"""Which tasks a run could take, and in what order."""

import heapq
import random
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from itertools import chain, islice

from msgspec.structs import replace

from gitstate.actions.facts import gather
from gitstate.git.process import GitError
from gitstate.model import schedule
from gitstate.model.decide import Done, Facts, Policy, Wait, decide
from gitstate.model.task import Task
from gitstate.model.values import State
from gitstate.model.wait_reasons import why_not
from gitstate.runner.context import Run
from gitstate.runner.unreadable import unreadable_facts
from gitstate.store import refs
from gitstate.store.board import is_spec

_LOOK_AHEAD = 64
_CROWD = 8


class Candidates:
    """Lists the tasks that a run could take. The board proposes them, and `decide` has the last word."""

    def __init__(self, run: Run, policy: Policy, named: Sequence[str] = ()) -> None:
        self._run = run
        self._policy = policy
        self._named = named
        self._put_down_in: dict[str, object] = {}
        self.with_news: list[Task] = []
        """The tasks whose pull requests need something, as they were when that was seen."""

    def best_first(self, running: Sequence[Task] = (), *, spread: bool = False) -> Iterator[Task]:
        """The tasks that may be taken, best first. It notes why the others are passed over."""
        tasks = self._takeable(running)
        return _apart_first(_shuffled(tasks) if spread else tasks, cache(lambda: self._busy_paths(running)))

    def facts(self, task: Task) -> Facts:
        run = self._run
        task = task.with_request_taken_up() if task in self.with_news else task
        try:
            facts = gather(
                run.workspace, task, self._policy, place=run.target.place, stack=run.settings.stack
            )
        except GitError as error:
            return unreadable_facts(task, error)
        is_as_it_was = bool(task.deferred) and self._put_down_in.get(task.key) == self._retry_key(task)
        return replace(facts, is_retry_due=not is_as_it_was)

    def note_put_down(self, task: Task) -> None:
        self._put_down_in[task.key] = self._retry_key(task)

    def awaited_holder(self) -> str:
        """Who holds a task that is worth waiting for, if anyone.

        A task held elsewhere may unblock others, or its holder may be dead and it ours to finish.
        """
        leases, store = self._run.workspace.leases, self._run.store
        for key, lease in leases.live(refs.TASK_LOCKS):
            task = store.index.task(key) or (card.task if (card := store.board.card(key)) else None)
            if task is None or not task.is_open:
                continue
            is_wanted = not self._named or key in self._run.tally.passed_over
            is_alive = leases.is_local(lease) or leases.is_beating(refs.TASK_LOCKS + key)
            if store.board.has_dependants(task.id) or (is_wanted and not is_alive):
                return lease.holder
        return ""

    def _retry_key(self, task: Task) -> object:
        """A task that was deferred waits for the target to move, or for its entry to be edited."""
        entry = self._run.store.board.entry(task.key)
        return self._run.target.tip(), entry and entry.source and entry.source.digest

    def _proposed(self) -> Iterable[Task]:
        board = self._run.store.board
        if self._named:
            return (card.task for key in self._named if (card := board.card(key)))
        stacked = board.dependants_of_finished_work() if self._run.settings.stack else []
        # On a tie a dependant comes first, since a chain takes longer than its length in single tasks.
        others = heapq.merge(stacked, board.ready(), key=lambda task: schedule.rank(task, 0))
        return chain(self.with_news, others)

    def _takeable(self, running: Sequence[Task]) -> Iterator[Task]:
        passed_over, keys = self._run.tally.passed_over, {task.key for task in running}
        is_full = cache(lambda: self._has_enough_requests(running))
        for task in self._proposed():
            if task.key in keys:
                continue
            decision = decide(self.facts(task), self._policy)
            passed_over.pop(task.key, None)
            is_fresh = not (task.change or task.pull_request or task.sessions)
            if not isinstance(decision, Wait | Done) and (spec := self._unasked_spec(task)):
                passed_over[task.key] = f"this run was not given its spec; add --queue {shlex.quote(spec)}"
            elif (
                not isinstance(decision, Wait | Done) and is_fresh and not self._blockers(task) and is_full()
            ):
                most = self._run.settings.max_open_requests
                passed_over[task.key] = (
                    f"the limit of {most} open pull request(s) is reached; see --max-open-requests"
                )
            elif not isinstance(decision, Wait | Done):
                yield task
            elif isinstance(decision, Wait) and decision != decide(Facts(task, self._blockers(task))):
                passed_over[task.key] = why_not(task, decision)

    def _unasked_spec(self, task: Task) -> str:
        """The spec of a task that nobody has started, if only another run's `--queue` has listed it."""
        source = task.definition.source
        if self._named or task.created_at or not (source and is_spec(source.path)):
            return ""
        return "" if source.path in self._run.settings.queue else source.path

    def _has_enough_requests(self, running: Sequence[Task]) -> bool:
        """The tasks under way count too, in this run or any other, since each is about to open one."""
        most = self._run.settings.max_open_requests
        if self._policy.lands != "request" or not most:
            return False
        coming = {task.key for task in self._under_way(running) if task.is_open and not self._blockers(task)}
        return len(coming | {x.key for x in self._run.store.board.started() if x.pull_request}) >= most

    def _blockers(self, task: Task) -> dict[str, State]:
        return self._run.store.board.blockers(task)

    def _busy_paths(self, running: Sequence[Task]) -> list[str]:
        """The files of the tasks under way, in this run or any other."""
        return list({path for task in self._under_way(running) for path in _files(task)})

    def _under_way(self, running: Sequence[Task]) -> list[Task]:
        leased = (
            self._run.store.board.card(key) for key, _ in self._run.workspace.leases.live(refs.TASK_LOCKS)
        )
        return [*running, *(card.task for card in leased if card)]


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
