"""Saving work that only a worktree holds, also after the run that made it was killed."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gitstate.actions.checkout import finish_interrupted_move
from gitstate.actions.transact import log_new
from gitstate.errors import GrindError
from gitstate.git.process import GitError
from gitstate.model.apply import Refused
from gitstate.model.task import FIXES, Task
from gitstate.runner.context import Run
from gitstate.runner.control import Ending
from gitstate.runner.oversight.limits import low_disk
from gitstate.runner.stages import ignored
from gitstate.runner.worktrees.isolated import IsolatedSlot
from gitstate.runner.worktrees.slot import Slot
from gitstate.sandbox.process import reap
from gitstate.store import refs
from gitstate.store.work import save_work, saved_work


def moment(task: Task) -> str:
    """Changes when the task moves on, so that stale edits are never saved over newer work."""
    content = task.change and task.change.content
    rung = f" rung {task.rung}" if task.rung > 1 else ""
    return f"{task.since} {content} {sorted(task.failures.items())} {task.next_slice}{rung}"


@contextmanager
def autosaving(slot: Slot, task: Task, base: str) -> Iterator[None]:
    """Saves the worktree's edits every so often, and when anything goes wrong."""
    slot.remember(task=task.key, base=base, moment=moment(task))
    done = threading.Event()

    def save_regularly() -> None:
        while not done.wait(slot.run.settings.snapshot_interval):
            with suppress(GrindError, OSError):  # The next one may do better; the last one stands.
                save_in_progress(slot)
            if reason := low_disk(slot.run.settings, slot.folder):
                slot.run.control.end(Ending("low_disk", f"Stopped: {reason}.", 1), now=True)

    saver = threading.Thread(target=save_regularly, name="snapshots")
    saver.start()
    try:
        yield
    except BaseException:
        with suppress(GitError):  # `tidy` tries again, and reports it.
            save_in_progress(slot)
        raise
    finally:
        done.set()
        saver.join()
    slot.remember(task="")


def save_in_progress(slot: Slot) -> None:
    store, memory = slot.run.store, slot.memory
    if not (_is_current(slot) and slot.path.is_dir()):  # If it is gone, the last snapshot stands.
        return
    with slot.saving:
        tree = slot.snapshot()
        with store.locked():
            saved = saved_work(store, memory.task)
            is_new = tree != store.repository.resolve(f"{saved.snapshot if saved else memory.base}^{{tree}}")
            if is_new and _is_current(slot):
                store.move([save_work(store, memory.task, memory.base, tree)])


def _is_current(slot: Slot) -> bool:
    task = slot.run.store.index.task(slot.memory.task)
    # Edits on top of finished work, as when resolving conflicts, are not a state to come back to.
    state = task and (task.block.resume if task.block else task.state)
    is_ours = task and not task.branch and moment(task) == slot.memory.moment
    return bool(is_ours and state in ("implement", "abandoned", *FIXES))


def recover(run: Run) -> None:
    """Ends what dead runs left running, and saves what they left unsaved."""
    leases = run.workspace.leases
    finish_interrupted_move(run.workspace)
    # Either sign can be missing: `fsck` removes locks, and people remove folders.
    names = [marker.parent.name for marker in (run.workspace.folder / "slots").glob("*/busy")]
    names += [lock.name.rpartition("/")[2] for lock in leases.dead() if lock.name.startswith(refs.SLOT_LOCKS)]
    leases.clear_dead()
    for number in sorted({int(name) for name in names if name.isdecimal()}):
        lock = leases.slot_lock(number)
        if leases.acquire(lock, run.holder, number):
            slot = IsolatedSlot(run, number)
            reap(slot.owner)
            log_spending(slot)
            if slot.memory.task and slot.mend():
                _rescue(slot)
            (slot.folder / "busy").unlink(missing_ok=True)
            leases.release(lock)


def log_spending(slot: Slot) -> None:
    """Logs the cost of a session whose run was killed."""
    if session := slot.memory.unlogged:
        slot.remember(unlogged=None)
        with suppress(Refused):
            log_new(slot.run.workspace, [session])


def _rescue(slot: Slot) -> None:
    slot.worktree.quit_operations()
    if slot.run.repository.resolve(refs.TASK_LOCKS + slot.memory.task):  # Another runner has gone on with it.
        _forget_session(slot)
        return
    task = slot.run.store.index.task(slot.memory.task)
    if task and task.is_open and task.branch:
        _give_up_saving(slot, f"{task.id} has gone on by hand since")
        return
    try:
        tidy(slot)
    except GitError as error:
        _give_up_saving(slot, str(error))


def _give_up_saving(slot: Slot, cause: str) -> None:
    slot.run.tell(
        "note", f"the edits in {leave_unsaved(slot)} could not be saved, and are left there: {cause}"
    )


def leave_unsaved(slot: Slot) -> Path:
    """Moves the worktree out of the way, for a person, and returns where to."""
    kept = slot.path.rename(slot.folder / f"unsaved-{time.time():.0f}-{os.urandom(2).hex()}")
    slot.remember(task="")
    return kept


def tidy(slot: Slot) -> None:
    """Saves the edits of a session that did not end in order. If that fails now, the next run tries."""
    if slot.memory.task and slot.is_disposable and slot.mend():
        if slot.memory.is_lent:
            slot.take_back(is_cut_short=True)
        save_in_progress(slot)
        _forget_session(slot)


def _forget_session(slot: Slot) -> None:
    # No ignored file in the worktree can be vouched for.
    ignored.set_aside(slot, ignored.inventory(slot, slot.worktree.status()))
    slot.remember(task="", set_up_for="", is_lent=False)
