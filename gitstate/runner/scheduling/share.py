"""Estimating how much of the queue is left for one run."""

import math

from gitstate.runner.context import Run
from gitstate.store import refs


def tasks_left(run: Run) -> int:
    """The ready tasks that nobody holds, divided among the runners at work. It is only a hint."""
    if not run.config.has_check_pool:
        return 0
    holders = [lease.holder for _, lease in run.workspace.leases.live(refs.TASK_LOCKS)]
    free = max(run.store.board.ready_count() - len(holders), 0)
    return math.ceil(free / len({run.holder, *holders}))
