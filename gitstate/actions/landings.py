"""Whether landed work is still on the target, or has been reverted or taken off it."""

import re

import msgspec

from gitstate.actions.trailers import read_trailers
from gitstate.actions.workspace import Workspace
from gitstate.git.process import GitError
from gitstate.model.task import Task
from gitstate.store.statistics import landed_tasks

_SENTENCE = "This reverts commit"


class _Revert(msgspec.Struct, frozen=True):
    commit: str
    undone: str
    trailers: list[str]
    """Those of the undone commit. They name its task even after a rebase."""


class _Memo(msgspec.Struct):
    tip: str = ""
    reverts: list[_Revert] = []
    """Newest first."""
    log_tips: dict[str, str] = {}
    tasks: dict[str, str] = {}
    """The reverting commit by task key, as of `log_tips`."""


def is_in(workspace: Workspace, landed: Task, place: str) -> bool:
    assert landed.landing
    repository = workspace.repository
    is_there = repository.is_ancestor(landed.landing.commit, repository.resolve(place))
    return is_there or is_rewritten_in(workspace, landed, place)


def is_rewritten_in(workspace: Workspace, landed: Task, place: str) -> bool:
    """Whether a landed change is on the ref as another commit.

    After a rebase it is known by its trailer, and after a squash or a new message by its patch.
    """
    from gitstate.actions.completion import landing_below

    assert landed.landing
    repository, index = workspace.repository, workspace.store.index
    read_trailers(workspace, [place])
    named = index.commits_naming(place, landed.id)
    if landed.since and (landed.reopenings or index.tasks_with_id(landed.id)[1:]):
        # An earlier landing under the same id is not this one.
        named = [commit for commit in named if not repository.is_ancestor(commit, landed.since)]
    return bool(named or landing_below(workspace, landed, landed.landing.target, repository.resolve(place)))


def reverted(workspace: Workspace, place: str = "") -> list[tuple[Task, str]]:
    """The landed tasks that have been reverted.

    Each with the commit that undid it, latest first. Git is asked only about commits not seen before.
    """
    place = place or f"refs/heads/{workspace.target}"
    store, name = workspace.store, f"reverts {place}"
    stored = store.database.get(name)
    memo = msgspec.msgpack.decode(stored, type=_Memo) if stored else _Memo()
    tip = workspace.repository.resolve(place)
    if not tip:
        return []
    if tip != memo.tip or (memo.reverts and memo.log_tips != store.index.tips()):
        reverts = memo.reverts if tip == memo.tip else _scan(workspace, tip, memo)
        memo = _Memo(tip, reverts, store.index.tips(), _match(workspace, reverts) if reverts else {})
        store.database.set(name, msgspec.msgpack.encode(memo))
    return [(store.task(key), commit) for key, commit in memo.tasks.items()]


def _scan(workspace: Workspace, tip: str, memo: _Memo) -> list[_Revert]:
    from gitstate.model.messages import TASK_TRAILER  # Most reads have nothing new to scan.

    repository = workspace.repository
    try:
        output = repository.git.text(
            *("rev-list", "--topo-order", "--left-right", "--no-commit-header", f"--grep={_SENTENCE}"),
            *("--format=%x00%m%H%n%B", f"{memo.tip}...{tip}" if memo.tip else tip, "--"),
        )
    except GitError:
        if not memo.tip:
            raise
        return _scan(workspace, tip, _Memo())  # The old tip has been collected.
    found, dropped = [], set()
    for entry in output.split("\0")[1:]:
        commit, _, message = entry[1:].partition("\n")
        if entry.startswith("<"):
            dropped.add(commit)
            continue
        for name in re.findall(rf"{_SENTENCE} ([0-9a-f]{{7,64}})\b", message):
            undone = repository.resolve(name) or name
            lines = map(str.strip, repository.message(undone).split("\n"))
            found.append(_Revert(commit, undone, [line for line in lines if line.startswith(TASK_TRAILER)]))
    return found + [revert for revert in memo.reverts if revert.commit not in dropped]


def _match(workspace: Workspace, reverts: list[_Revert]) -> dict[str, str]:
    from gitstate.model.messages import TASK_TRAILER

    landed = landed_tasks(workspace.store.database)[::-1]
    by_commit = {task.landing.commit: task for task in landed if task.landing and not task.landing.unproven}
    by_trailer = {f"{TASK_TRAILER}: {task.id}": task for task in landed}
    undone: set[str] = set()
    tasks: dict[str, str] = {}
    for revert in reverts:
        if revert.commit in undone:  # Reverting a revert brings the work back.
            continue
        undone.add(revert.undone)
        if task := by_commit.get(revert.undone):
            tasks[task.key] = revert.commit
        for named in filter(None, map(by_trailer.get, revert.trailers)):
            # A commit from before the task was opened, or reopened, was another landing under its id.
            if named.key not in tasks and not workspace.repository.is_ancestor(revert.undone, named.since):
                tasks[named.key] = revert.commit
    return tasks
