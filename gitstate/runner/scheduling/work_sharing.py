"""Sharing saved work, so that another machine can take a task over. It is code, and leaves as code does."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from gitstate.actions.hooks.chaining import has_users_hook
from gitstate.actions.hooks.installation import hooks_folder
from gitstate.actions.workspace import Workspace
from gitstate.git.batch import RefUpdate
from gitstate.model.messages import PLAN_TRAILER, TASK_TRAILER
from gitstate.model.task import Task
from gitstate.store import refs
from gitstate.store.remote import Push, Raced, Rejected, Remote, TimedOut
from gitstate.store.work import SavedWork, copy_to_share, original_of, saved_work, usable_work

_LAST_CALL = 20.0
"""Seconds that a run which is ending waits for its saved work to be pushed."""


class WorkSharing:
    """Pushes the work of the tasks on offer, apart from the state, so that no lease waits for it."""

    def __init__(
        self, workspace: Workspace, remote: Remote, tip: Callable[[], str], note: Callable[[str], None]
    ) -> None:
        """`tip` gives the remote's target, and `note` tells the user."""
        self._workspace = workspace
        self._store = workspace.store
        self._remote = remote
        self._tip = tip
        self._note = note
        self._turn = threading.Lock()
        self._offered: set[str] = set()
        self._settled: dict[str, str] = {}
        """By task, the last snapshot that was pushed or has to stay here."""
        self._told: set[str] = set()
        self._deadline = math.inf
        self.is_urgent = False
        """A task was put down, so another machine may want its work before the next heartbeat."""

    def offer(self, key: str, *, is_put_down: bool = False) -> None:
        self._offered.add(key)
        if is_put_down and refs.PRIVATE_WORK + key in self._store.refs:
            task = self._store.index.task(key)
            # No machine can go on with one that waits for its blocker to land.
            self.is_urgent = self.is_urgent or not (task and self._store.board.blockers(task))

    def adopt(self, key: str) -> None:
        """For a task that was just claimed: another clone's work on it takes the place of ours."""
        ref = refs.PRIVATE_WORK + key
        ours, theirs = self._store.repository.resolve(ref), self._remote.seen(refs.WORK + key)
        if self._is_news(theirs, ours):
            self._store.move([RefUpdate(ref, ours, theirs)])

    def wind_up(self) -> None:
        """The run is ending, and a slow hook must not keep it."""
        self._deadline = min(self._deadline, time.monotonic() + _LAST_CALL)

    def share(self) -> None:
        """Pushes the work that the remote lacks. If it raises `Unreachable`, the next call tries again."""
        with self._turn:
            self.is_urgent = False
            for key in list(self._offered):
                task = self._store.index.task(key)
                if task and task.state == "completed":
                    self._offered.discard(key)
                elif task and not self._can_skip(key) and (work := self._unshared(key)):
                    with suppress(Raced):  # The next fetch shows who moved it.
                        self._share(task, work)
                        self._settled[key] = work.snapshot

    def _can_skip(self, key: str) -> bool:
        return time.monotonic() > self._deadline or refs.PRIVATE_WORK + key not in self._store.refs

    def _unshared(self, key: str) -> SavedWork | None:
        store, leases = self._store, self._workspace.leases
        if store.refs.get(refs.PRIVATE_WORK + key) == self._settled.get(key):
            return None
        work, theirs = saved_work(store, key), self._remote.seen(refs.WORK + key)
        lease = leases.read(self._remote.seen(refs.TASK_LOCKS + key))
        if not work or (lease and lease.writer != store.place) or self._is_news(theirs, work.snapshot):
            return None
        return None if theirs and work.snapshot in (theirs, original_of(store, theirs)) else work

    def _is_news(self, theirs: str, ours: str) -> bool:
        """Whether the remote's snapshot is one that our work does not build on."""
        store = self._store
        if not usable_work(store, theirs):
            return False
        forms = original_of(store, theirs), theirs
        return not (ours and any(store.repository.is_ancestor(form, ours) for form in forms))

    def _share(self, task: Task, work: SavedWork) -> None:
        store, remote, ref = self._store, self._remote, refs.WORK + task.key
        if not self._may_leave(task, work.base):
            return
        if found := task.not_waived(self._workspace.screen.of_files(work.base, work.snapshot)):
            self._tell_once(task.key, f"the saved work of {task.id} stays here: {found[0].message}")
            return
        made = (x.commit for x in (task.slices.checkpoint, task.change) if x and x.commit)
        parents = [
            commit for commit in made if store.repository.resolve(commit) and self._may_leave(task, commit)
        ]
        theirs = remote.seen(ref)
        copy = copy_to_share(
            store, task.key, work, [*parents, theirs] if usable_work(store, theirs) else parents
        )
        try:
            self._push(remote.setting(ref, copy, theirs), lambda: self._can_skip(task.key))
        except Raced:
            raise
        except TimedOut as cause:
            if refs.PRIVATE_WORK + task.key in store.refs:  # Otherwise it has landed.
                self._tell_once("slow", f"pushing saved work took too long, so it stays here: {cause}")
        except Rejected as cause:
            self._tell_once(
                f"refused {task.key}",
                f"{remote.name} or your pre-push hook refuses saved work of {task.id}, so it stays here, "
                f"and another machine would have to do it again: {cause}",
            )
        else:
            with store.locked():
                if store.repository.resolve(refs.PRIVATE_WORK + task.key):  # It may have landed meanwhile.
                    store.move([RefUpdate(ref, store.repository.resolve(ref), copy)])

    def _push(self, push: Push, give_up: Callable[[], bool]) -> None:
        """A host may want large files before the commit, but none leaves before the user's hook agrees."""
        has_hook = has_users_hook(hooks_folder(self._store.repository), "pre-push")
        if not has_hook:
            self._remote.upload_large_files(push, give_up)
        self._remote.push([push], is_code=True, give_up=give_up)
        if has_hook:
            self._remote.upload_large_files(push, give_up)

    def _may_leave(self, task: Task, commit: str) -> bool:
        """Work begun under another landing mode may stand on the user's unpushed commits."""
        repository, tip = self._store.repository, self._tip()
        fork = repository.merge_base(commit, tip)
        if fork == commit:
            return True
        own = [f"\n{name}: {task.id}\n" for name in (TASK_TRAILER, PLAN_TRAILER)]
        messages = map(repository.message, repository.unreached([commit], tip))
        if not (fork and all(any(line in message for line in own) for message in messages)):
            return False
        return not task.not_waived(self._workspace.screen.of_commits(fork, commit))

    def _tell_once(self, subject: str, text: str) -> None:
        if subject not in self._told:
            self._told.add(subject)
            self._note(text)
