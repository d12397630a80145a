"""Taking slots. Runs in one repository share them, lowest free first."""

from collections.abc import Iterator
from contextlib import contextmanager

from gitstate.errors import GrindError
from gitstate.runner.context import Run
from gitstate.runner.worktrees.in_place import InPlaceSlot
from gitstate.runner.worktrees.isolated import IsolatedSlot
from gitstate.runner.worktrees.recovery import tidy
from gitstate.runner.worktrees.slot import Slot
from gitstate.store.refs import TRAIN_OFFSET


def take_slots(run: Run, wanted: int) -> list[int]:
    leases, limit = run.workspace.leases, min(run.settings.max_instances or TRAIN_OFFSET, TRAIN_OFFSET)
    numbers: list[int] = []
    for number in range(limit):
        if len(numbers) < wanted and leases.acquire(leases.slot_lock(number), run.holder, number):
            numbers.append(number)
    if not numbers:
        lines = (f"all {limit} slot(s) are taken; raise TG_MAX_INSTANCES to have more", *slot_holders(run))
        raise GrindError("\n  ".join(lines))
    if len(numbers) < wanted:
        run.tell("note", f"only {len(numbers)} slot(s) are free, of the {limit} that TG_MAX_INSTANCES allows")
    if len(numbers) > 1:
        leases.acquire(leases.slot_lock(numbers[0] + TRAIN_OFFSET), run.holder, numbers[0] + TRAIN_OFFSET)
    return numbers


def slot_holders(run: Run) -> list[str]:
    run.store.refresh()
    leases = run.workspace.leases.slots_here()
    return [f"slot {lease.slot}: {lease.holder}" for lease in leases if lease.slot < TRAIN_OFFSET]


@contextmanager
def hold_slot(run: Run, number: int) -> Iterator[Slot]:
    """For a slot whose lease was taken."""
    slot = InPlaceSlot(run, number) if run.settings.execution_mode == "current" else IsolatedSlot(run, number)
    (slot.folder / "busy").touch()
    try:
        yield slot
    finally:
        tidy(slot)
        slot.close()
        (slot.folder / "busy").unlink(missing_ok=True)
        run.workspace.leases.release(run.workspace.leases.slot_lock(number))
