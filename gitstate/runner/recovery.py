"""Saving work that only a worktree holds, also after the run that made it was killed."""

from contextlib import suppress

from gitstate.agents.process import reap
from gitstate.git.process import GitError
from gitstate.model.task import FIXES, Task
from gitstate.runner import ignored
from gitstate.runner.context import Run
from gitstate.runner.slot import Slot
from gitstate.store import refs
from gitstate.store.work import save_work, saved_work


def moment(task: Task) -> str:
    """Changes when the task moves on, so that stale edits are never saved over newer work."""
    return f"{task.since} {task.change and task.change.content} {sorted(task.failures.items())}"


def save_in_progress(slot: Slot) -> None:
    store, memory = slot.run.store, slot.memory
    task = store.index.task(memory.task)
    # Edits on top of finished work, as when resolving conflicts, are not a state to come back to.
    at_work = task and (task.block.resume if task.block else task.state) in ("implement", "abandoned", *FIXES)
    if not (task and at_work and moment(task) == memory.moment):
        return
    with suppress(GitError, FileNotFoundError):  # The worktree is gone; the last snapshot stands.
        tree, saved = slot.snapshot(), saved_work(store, task.key)
        if tree != store.repository.resolve(f"{saved.snapshot if saved else memory.base}^{{tree}}"):
            with store.locked():
                store.move([save_work(store, task.key, memory.base, tree)])


def recover(run: Run) -> None:
    """Ends what dead runs left running, and saves what they left unsaved."""
    leases = run.workspace.leases
    leases.clear_dead()
    for marker in sorted((run.workspace.folder / "slots").glob("*/busy")):
        number = int(marker.parent.name)
        lock = slot_lock(run, number)
        if leases.acquire(lock, run.holder, number):
            slot = Slot(run, number)
            reap(slot.owner)
            if slot.memory.task and slot.is_intact():
                slot.worktree.quit_operations()
                if not run.workspace.lease_on(slot.memory.task):
                    save_in_progress(slot)
            tidy(slot)
            marker.unlink(missing_ok=True)
            leases.release(lock)


def tidy(slot: Slot) -> None:
    """After a session that nobody saw end, no ignored file in the worktree can be vouched for."""
    if slot.memory.task and slot.is_intact():
        ignored.set_aside(slot, ignored.inventory(slot, slot.worktree.status()))
        slot.remember(task="", set_up_for="")


def slot_lock(run: Run, number: int) -> str:
    return f"{refs.SLOT_LOCKS}{run.store.writer}/{number}"
