"""Gathering the facts that `decide` goes by, from the log, the leases and git."""

from collections.abc import Collection

from msgspec.structs import replace

from gitstate.actions.stacks import is_outdated, unlanded_blockers
from gitstate.actions.workspace import Workspace
from gitstate.model.decide import ANYONE, Facts, Policy, Wait, can_be_stood_on, decide
from gitstate.model.task import Task
from gitstate.store import refs


def gather(
    workspace: Workspace,
    task: Task,
    policy: Policy = ANYONE,
    *,
    place: str = "",
    stack: int = 0,
    ahead: Collection[str] = (),
) -> Facts:
    """Collects what `decide` needs to know about a task.

    `place` is the ref that work starts from, and `stack` how deep it may stand on unlanded work. `ahead`
    are the keys of the tasks before it in its batch.

    Git is asked nothing about a task that has to wait anyway.
    """
    blockers, lock = workspace.store.board.blockers(task), refs.TASK_LOCKS + task.key
    lease = workspace.lease_on(task.key)
    facts = Facts(
        task,
        blockers,
        _footing(workspace, task, stack) if blockers and stack else "",
        leased_by=lease.holder if lease and lock not in workspace.leases.held else "",
        clone=workspace.store.place if task.announced else "",
    )
    if ahead and blockers and all(x.key in ahead for x in unlanded_blockers(workspace, task)):
        facts = replace(facts, ahead=frozenset(blockers))
    if not task.is_open or (isinstance(decide(facts, policy), Wait) and not task.change):
        return facts
    place = place or f"refs/heads/{workspace.target_of(task)}"
    commit = task.change and task.change.commit
    return replace(
        facts,
        missing=_missing_dependency(workspace, task, place),
        needs_rebase=bool(facts.footing) and not facts.ahead and is_outdated(workspace, task),
        has_work=not task.change or workspace.has_work(task),
        has_commit=not commit or bool(workspace.repository.resolve(commit)),
    )


def _footing(workspace: Workspace, task: Task, stack: int) -> str:
    """The commit of the blocker that has all the others' work under it, if each is fit to be stood on."""
    unlanded = unlanded_blockers(workspace, task)
    if _depth(workspace, task, stack + 1) > stack:
        return ""
    commits = [blocker.change.commit for blocker in unlanded if blocker.change]
    repository, index = workspace.repository, workspace.store.index
    latest = (x for id in task.definition.blocked_by for x in index.tasks_with_id(id)[:1])
    needed = [*commits, *(blocker.landing.commit for blocker in latest if blocker.landing)]
    tops = (
        top
        for top in commits
        if repository.resolve(top) and all(repository.is_ancestor(x, top) for x in needed)
    )
    return next(tops, "")


def _depth(workspace: Workspace, task: Task, most: int) -> int:
    """How many unlanded changes it would stand on, one above the other. `most` if one is not fit for that."""
    blockers = unlanded_blockers(workspace, task)
    if not (blockers and most):
        return 0
    target = task.target or workspace.target
    if not all(can_be_stood_on(blocker) and blocker.target == target for blocker in blockers):
        return most
    if any(is_outdated(workspace, blocker) for blocker in blockers):
        return most
    return 1 + max(_depth(workspace, blocker, most - 1) for blocker in blockers)


def _missing_dependency(workspace: Workspace, task: Task, place: str) -> tuple[str, bool] | None:
    """A dependency is released only when its work is in the base that the dependant starts from."""
    for id in task.definition.blocked_by:
        from gitstate.actions.landings import is_in, reverted

        blocker = next(iter(workspace.store.index.tasks_with_id(id)), None)
        if not (blocker and blocker.landing):
            continue
        if not is_in(workspace, blocker, place):
            return id, False
        if any(undone.key == blocker.key for undone, _ in reverted(workspace, place)):
            return id, True
    return None
