"""Landings that a reset or a force push has taken off their target."""

from collections.abc import Sequence

import msgspec

from gitstate.actions.workspace import Workspace
from gitstate.model.task import Task

_COMMITS_WALKED = 300
"""How far a branch may move between two looks before starting git is quicker than reading commits."""
_PATHS_COMPARED = 100


class _Memo(msgspec.Struct):
    tips: list[str] = []
    cursor: int = 0
    absent: list[str] = []
    """The keys of landed tasks that the tips lack, gone or not pushed yet."""
    gone: list[str] = []


def gone(workspace: Workspace, branch: str = "") -> dict[str, Task]:
    """The landings that the branch once had, here or on the remote, and now lacks. By key, oldest first.

    While the branch only moves forward, only new landings are looked for.
    """
    branch = branch or workspace.target
    store, repository, name = workspace.store, workspace.repository, f"gone {branch}"
    places = {place: tip for place in workspace.places_of(branch) if (tip := repository.resolve(place))}
    if not places:
        return {}
    stored, tips = store.database.get(name), list(places.values())
    memo = msgspec.msgpack.decode(stored, type=_Memo) if stored else _Memo()
    landed, cursor = store.index.landings(memo.cursor)
    if landed or tips != memo.tips:
        if not repository.reaches(tips, memo.tips, walk=_COMMITS_WALKED):
            landed = store.index.landings(0)[0]
        doubtful = {
            task.key: task for task in (*map(store.task, memo.absent), *landed) if _is_on(task, branch)
        }
        absent, dropped = _look_for(workspace, list(doubtful.values()), places, memo.tips)
        memo = _Memo(tips, cursor, [task.key for task in absent], [task.key for task in dropped])
        store.database.set(name, msgspec.msgpack.encode(memo))
    return {task.key: task for task in map(store.task, memo.gone) if _is_on(task, branch)}


def is_gone(workspace: Workspace, task: Task) -> bool:
    return bool(task.landing and task.key in gone(workspace, task.landing.target))


def _is_on(task: Task, branch: str) -> bool:
    landing = task.landing
    return bool(task.state == "completed" and landing and landing.target == branch and not landing.unproven)


def _commit(task: Task) -> str:
    assert task.landing
    return task.landing.commit


def _look_for(
    workspace: Workspace, tasks: Sequence[Task], places: dict[str, str], seen: Sequence[str]
) -> tuple[list[Task], list[Task]]:
    """Those that no place has, and of these the ones that a place once had. `seen` are earlier tips."""
    repository, tips = workspace.repository, list(places.values())
    fetched = set(filter(repository.resolve, map(_commit, tasks)))
    unfetched = [task for task in tasks if _commit(task) not in fetched]
    if not fetched or repository.reaches(tips, fetched, walk=_COMMITS_WALKED):
        return unfetched, []
    from gitstate.actions.landings import is_rewritten_in

    beyond = set(repository.unreached(fetched, *tips))
    missing = [
        task
        for task in tasks
        if _commit(task) in beyond and not any(is_rewritten_in(workspace, task, place) for place in places)
    ]
    if not missing:
        return unfetched, []
    reflogs = (repository.git.attempt("rev-list", "--walk-reflogs", place, "--") or "" for place in places)
    former = {*" ".join(reflogs).split(), *filter(repository.resolve, seen)}
    dropped = {commit: age for age, commit in enumerate(repository.unreached(former, *tips))}
    lost = [
        task
        for task in missing
        if _commit(task) in dropped and not _is_squashed(workspace, task, list(dropped), tips)
    ]
    never_here = [task for task in missing if _commit(task) not in dropped]
    return [*unfetched, *never_here, *lost], sorted(lost, key=lambda task: -dropped[_commit(task)])


def _is_squashed(workspace: Workspace, task: Task, dropped: Sequence[str], tips: Sequence[str]) -> bool:
    """Whether it was folded into one commit with others: a new commit has its files as a dropped one did."""
    repository, commit = workspace.repository, _commit(task)
    base = task.change and repository.resolve(task.change.base)
    changed = repository.changed_paths(base, commit) if base else []
    paths = [path for path in changed if not workspace.queue.includes(path, task)][:_PATHS_COMPARED]
    if not paths:
        return False

    def commits(starts: Sequence[str], *flags: str) -> list[str]:
        lines = "".join(f"{name}\n" for name in (*starts, f"^{commit}")).encode()
        only = (f":(top,literal){path}" for path in paths)
        return repository.git.text("rev-list", *flags, "--stdin", "--", *only, input=lines).split()

    def files(id: str) -> tuple[str, ...]:
        return tuple(repository.resolve(f"{id}:{path}") for path in paths)

    before = set(map(files, (commit, *commits(dropped, "--ancestry-path"))))
    return any(files(id) in before for id in commits(tips))
