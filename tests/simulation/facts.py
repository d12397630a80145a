"""Gathering the facts that `decide` goes by, as `gitstate/actions/facts.py` does."""

from gitstate.model.decide import Facts, can_be_stood_on
from gitstate.model.schedule import blocks_dependants


def gather(clone, task, *, leased_by="", claim="", is_retry_due=True):
    footing, missing, blockers = None, None, {}
    if task.definition.blocked_by:
        blockers = {blocker.id: blocker.state for blocker in _unlanded_blockers(clone, task)}
        footing = _footing(clone, task) if blockers else None
        missing = _missing_dependency(clone, task, footing)
    is_here = not task.change or clone.has(task.change.commit)
    return Facts(
        task,
        blockers,
        footing.id if footing else "",
        missing,
        leased_by,
        claim,
        clone.name,
        has_work=is_here,
        has_commit=is_here,
        is_retry_due=is_retry_due,
    )


def _unlanded_blockers(clone, task):
    blockers = (clone.queue.board[key] for key in task.definition.blocked_by)
    return [blocker for blocker in blockers if blocker and blocks_dependants(blocker)]


def _footing(clone, task):
    stack = clone.world.setup.stack
    if _depth(clone, task, stack + 1) > stack:
        return None
    commits = [clone.world.git[blocker.change.commit] for blocker in _unlanded_blockers(clone, task)]
    return next((top for top in commits if clone.has(top.id) and all(map(top.contains, commits))), None)


def _depth(clone, task, most):
    blockers = _unlanded_blockers(clone, task)
    if not (blockers and most):
        return 0
    if not all(map(can_be_stood_on, blockers)):
        return most
    return 1 + max(_depth(clone, blocker, most - 1) for blocker in blockers)


def _missing_dependency(clone, task, footing):
    for key in task.definition.blocked_by:
        blocker = clone.log.tasks.get(key)
        if not (blocker and blocker.landing):
            continue
        if key not in clone.target.trailers:
            return key, False
        if footing and not footing.contains(clone.world.git[blocker.landing.commit]):
            return key, False
        if not clone.target.has_work_of(key):
            return key, True
    return None
