"""A task's work, in a worktree and on a branch of its own, for a person."""

import itertools
from pathlib import Path

from msgspec.structs import replace

from gitstate.actions.claims import own_claim
from gitstate.actions.envelope import Document, current
from gitstate.actions.guards import idle_task
from gitstate.actions.outside import observe
from gitstate.actions.requests import OnTask
from gitstate.actions.transact import record
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.git.process import NO_HOOKS
from gitstate.model.events import HandedOver
from gitstate.model.names import branch_stem
from gitstate.model.task import Task
from gitstate.model.workflow import AT_GATE, find_row
from gitstate.store.work import saved_work


def worktrees_folder(workspace: Workspace) -> Path:
    """Holds a folder for each task's key, and the task's worktrees in that."""
    return workspace.folder / "worktrees"


def prepare(workspace: Workspace, request: OnTask) -> Document:
    """Claim a task, and put its work so far in a worktree for you."""
    with workspace.store.locked():  # No runner can take the task meanwhile.
        workspace.store.refresh()
        task = prepare_worktree(workspace, idle_task(workspace, request.id))
    return current(
        workspace,
        task,
        f"The work is in {task.worktree}, on branch {task.branch}.\n"
        f"To give it back to the runners: git grind release {task.id}",
    )


def prepare_worktree(workspace: Workspace, task: Task, *, uncommitted: bool = False) -> Task:
    """Claims the task for a person. With `uncommitted`, none of the work is left as commits."""
    if task.untrusted or task.frozen or not find_row(task, "handed_over"):
        cause = task.frozen or ("an unknown key started it" if task.untrusted else f"it is in {task.state}")
        raise GrindError(f"{task.id} has no work to hand over: {cause}. See: git grind get {task.id}")
    repository, branch = workspace.repository, task.branch
    if workspace.branch_tip(task):
        path = repository.checkout_of(branch) or _add(workspace, task, branch)
    else:
        head, files = _saved_state(workspace, task, uncommitted)
        stem = "grind/" + (branch_stem(task.id) or task.key)
        names = (f"{stem}-{number}" if number > 1 else stem for number in itertools.count(1))
        branch = next(name for name in names if not repository.tip(name))
        path = _add(workspace, task, branch, head)
        repository.git_in(path).run(*NO_HOOKS, "read-tree", "--reset", "-u", files)
    change = observe(workspace, replace(task, branch=branch))[0] if task.state in AT_GATE else None
    is_new = (str(path), branch) != (task.worktree, task.branch)
    events = (
        *([own_claim(workspace, task)] if not task.outside_claim and find_row(task, "claimed") else []),
        *([HandedOver(str(path), branch, change)] if is_new else []),
    )
    return record(workspace, task, *events) if events else task


def _saved_state(workspace: Workspace, task: Task, uncommitted: bool) -> tuple[str, str]:
    """The commit to start the branch at, and the one whose files the worktree gets."""
    repository, saved = workspace.repository, saved_work(workspace.store, task.key)
    made = [
        x for x in (task.slices.checkpoint, task.change) if x and x.commit and repository.resolve(x.commit)
    ]
    if saved:
        # Commits on another base than the snapshot's are from before it was rebased.
        made = [x for x in made if saved.base in (x.base, x.commit)]
        base, head = (made[0].base, made[0].commit) if made else (saved.base, saved.base)
        return base if uncommitted else head, saved.snapshot
    if made:
        return made[0].base if uncommitted else made[0].commit, made[0].commit
    if task.change or task.slices.checkpoint:
        raise GrindError(f"the work on {task.id} is not in this clone; it is on the machine that did it")
    tip = repository.tip(workspace.target_of(task))
    if not tip:
        raise GrindError(f"{workspace.target_of(task)} has no commit to start from")
    return tip, tip


def _add(workspace: Workspace, task: Task, branch: str, start: str = "") -> Path:
    path = worktrees_folder(workspace) / task.key / branch.rpartition("/")[2]
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    where = ("-b", branch, str(path), start) if start else (str(path), branch)
    with workspace.store.locked():  # Git can trip over another worktree that is half made.
        # Forced, because git remembers a worktree whose folder was deleted.
        workspace.repository.git.run(*NO_HOOKS, "worktree", "add", "--quiet", "--force", *where)
    return path
