"""The order of the tasks that are on their way to the target, and when a batch of them leaves."""

from collections.abc import Sequence

from gitstate.model.decide import Land, Review, Verify
from gitstate.model.run.state import HeldTask, State

# How long a batch that is not full may wait, as a share of the time that one check takes.
_FOR_A_JOINER = 0.5
_FOR_THE_LAST_JOINER = 1.5
_FOR_WAITING_CHECKS = 2
_TO_SAVE_A_TURN = 3


def rivals(state: State, task: HeldTask) -> list[HeldTask]:
    """The tasks ahead of it in the train that it could collide with, in their order."""
    ahead = (x for x in state.tasks.values() if x.step and x.place < task.place and _may_collide(x, task))
    return sorted(ahead, key=lambda x: x.place)


def is_behind(state: State, task: HeldTask) -> bool:
    """Whether it has to wait for a task ahead of it in the train."""
    if isinstance(task.step, Land):
        # It joins the batch of its blockers, and of mended tasks that it would otherwise upset again.
        blockers = (x for x in state.tasks.values() if x.id in task.blockers and x.place < task.place)
        ahead = (*blockers, *(x for x in rivals(state, task) if x.collision))
        return any(x.step and (not isinstance(x.step, Land) or is_behind(state, x)) for x in ahead)
    if not task.collision:
        return False
    # It is mended on top of its last rival, once that is ready and has the work of the others under it.
    others = rivals(state, task)
    return not all(x.collision and isinstance(x.step, Land) and _may_collide(x, others[-1]) for x in others)


def mended_on(state: State, task: HeldTask) -> str:
    """The commit to mend a task on top of. Empty for the target's tip."""
    others = rivals(state, task) if task.collision else []
    return others[-1].commit if others else ""


def departure(state: State, ready: Sequence[HeldTask]) -> float:
    """When these tasks should land. A batch costs one check however small, so it waits a little for more."""
    schedule = state.schedule
    coming = [x for x in state.tasks.values() if x.step and not isinstance(x.step, Land)]
    coming = [x for x in coming if not is_behind(state, x)]
    is_full = len(ready) >= max(len(schedule.session_slots), 2 * len(schedule.check_slots))
    patience = 0.0
    if any(isinstance(x.step, Verify | Review) and x.slot is not None for x in coming):
        patience = _FOR_THE_LAST_JOINER if state.is_exhausted else _FOR_A_JOINER
    if schedule.check_slots and coming and not is_full:
        if schedule.has_remote and not any(x.has_dependants for x in ready):
            patience = _TO_SAVE_A_TURN
        elif any(isinstance(x.step, Verify) and x.slot is None for x in coming):
            patience = _FOR_WAITING_CHECKS
    return max(state.land_at, min(task.since + patience * task.check_seconds for task in ready))


def _may_collide(one: HeldTask, other: HeldTask) -> bool:
    return (
        one is other or one.collision == other.collision == "check" or not one.paths.isdisjoint(other.paths)
    )
