"""Taking slots. Runs in one repository share them, lowest free first."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gitstate.errors import GrindError
from gitstate.runner.context import Run
from gitstate.runner.updates import Update
from gitstate.runner.worktrees.in_place import InPlaceSlot
from gitstate.runner.worktrees.isolated import IsolatedSlot
from gitstate.runner.worktrees.recovery import tidy
from gitstate.runner.worktrees.slot import Slot
from gitstate.store.refs import CHECK_OFFSET
from gitstate.views.slot_phases import Phase, write_phase


def take_slots(run: Run, wanted: int) -> list[int]:
    leases, limit = run.workspace.leases, min(run.settings.max_instances or CHECK_OFFSET, CHECK_OFFSET)
    numbers: list[int] = []
    for number in range(limit):
        if len(numbers) < wanted and leases.acquire(leases.slot_lock(number), run.holder, number):
            numbers.append(number)
    if not numbers:
        lines = (f"all {limit} slot(s) are taken; raise TG_MAX_INSTANCES to have more", *slot_holders(run))
        raise GrindError("\n  ".join(lines))
    if len(numbers) < wanted:
        run.tell("note", f"only {len(numbers)} slot(s) are free, of the {limit} that TG_MAX_INSTANCES allows")
    return numbers


def take_check_slots(run: Run, sessions: Sequence[int]) -> list[int]:
    """Takes the slots for checks.

    Each is numbered after a session slot of this run, so no other run can have it.
    """
    leases, count = run.workspace.leases, run.config.checks if run.config.verify_command else 1
    numbers = [sessions[i % len(sessions)] + CHECK_OFFSET * (1 + i // len(sessions)) for i in range(count)]
    for number in numbers:
        leases.acquire(leases.slot_lock(number), run.holder, number)
    return numbers


def slot_holders(run: Run) -> list[str]:
    run.store.refresh()
    leases = run.workspace.leases.slots_here()
    return [f"slot {lease.slot}: {lease.holder}" for lease in leases if lease.slot < CHECK_OFFSET]


@contextmanager
def open_slot(run: Run, number: int) -> Iterator[Slot]:
    """Opens a slot whose lease was taken, and closes it afterwards."""
    slot = InPlaceSlot(run, number) if run.settings.execution_mode == "current" else IsolatedSlot(run, number)
    (slot.folder / "busy").touch()

    def show(update: Update) -> None:
        if update.slot == number and update.kind in ("phase", "idle"):
            write_phase(run.workspace, number, Phase(update.text, update.task))

    write_phase(run.workspace, number, Phase())
    run.updates.listeners.append(show)
    try:
        yield slot
    finally:
        run.updates.listeners.remove(show)
        tidy(slot)
        slot.close()
        (slot.folder / "busy").unlink(missing_ok=True)
        run.workspace.leases.release(run.workspace.leases.slot_lock(number))
