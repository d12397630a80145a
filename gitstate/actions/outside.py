"""Following work that is done outside a run, on somebody's own branch."""

from contextlib import suppress
from pathlib import Path

from gitstate.actions.completion import find_landing
from gitstate.actions.staging import made_by_setup, stageable
from gitstate.actions.transact import complete, record
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.git.history import commits_made_on, created_at, patch_id
from gitstate.git.worktree import Worktree
from gitstate.model.apply import Refused
from gitstate.model.events import Committed, Event, Mended, Revised
from gitstate.model.fresh_starts import can_be_mended
from gitstate.model.task import Task
from gitstate.model.values import Change
from gitstate.model.workflow import AT_GATE
from gitstate.settings import SETTINGS_FOLDER
from gitstate.store.content import change_id, content_id
from gitstate.store.work import save_work, saved_work


def observe(workspace: Workspace, task: Task) -> tuple[Change, str]:
    """The task's work as it is now, uncommitted edits included, and its tree."""
    repository, before, target = workspace.repository, task.change, workspace.target_of(task)
    head = repository.tip(task.branch)
    if not head:
        raise GrindError(f"there is no branch {task.branch} with a commit on it")
    base = repository.merge_base(head, repository.tip(target)) or head
    if base == head and task.branch == target:
        base = before.base if before else task.since or head
    else:
        base = _own_base(workspace, task, base, head)
    tree = _working_tree(workspace, task.branch, has_commits=base != head)
    tree = tree or repository.resolve(f"{head}^{{tree}}")
    paths = repository.changed_paths(base, tree)
    queue_paths = workspace.queue.paths_with(paths)
    content, committed, original = (
        content_id(workspace.store, name, queue_paths) for name in (tree, head, base)
    )
    commit = head if content == committed and (content != original or (paths and head != base)) else ""
    id = change_id(original, content)
    if before and (
        (before.content, before.base) == (content, base) or _is_rebased(workspace, before, base, tree)
    ):
        id = before.id
    edits_settings = any(path.startswith(SETTINGS_FOLDER) for path in paths)
    return Change(id, content, base, commit, edits_settings=edits_settings), tree


def follow(workspace: Workspace, task: Task) -> Task:
    """Logs what git shows: a landing, a commit, or an amend or rebase that voids evidence."""
    target = workspace.target_of(task)
    with suppress(Refused):  # Another process saw it first.
        look = _follow_on_target if task.branch == target else _follow_beside_target
        task, landed = look(workspace, task, target)
        if landed:
            return complete(workspace, [(task, landed)], target)[0]
    return task


def hand_over(workspace: Workspace, task: Task, *events: Event, is_finished: bool | None = None) -> Task:
    """Saves the branch's work where a runner will look for it. The branch and its worktree are left alone.

    Edits that leave it finished go to the gates before any session. Unless the caller knows, that is any
    edit to a run's work that is blocked or being fixed.
    """
    change, tree = observe(workspace, task)
    done = task.slices.checkpoint
    base = (
        done.commit
        if done and workspace.repository.is_ancestor(done.commit, f"refs/heads/{task.branch}")
        else change.base
    )
    if is_finished is None:
        is_finished = bool(task.sessions) and task.state != "implement"
    revised: list[Event] = []
    if task.state in AT_GATE:
        revised = [Revised(change)] if change != task.change else []
    elif is_finished and is_mended(workspace, task, change):
        revised = [Mended(change)]
    return record(
        workspace,
        task,
        *revised,
        *events,
        companions=lambda _: [save_work(workspace.store, task.key, base, tree, change.commit)],
    )


def is_mended(workspace: Workspace, task: Task, change: Change) -> bool:
    """Whether the work differs from all that agents have left, and from doing nothing."""
    if not can_be_mended(task) or (task.change and task.change.content == change.content):
        return False
    saved = saved_work(workspace.store, task.key)
    for earlier in (change.base, *([saved.snapshot] if saved else ())):
        paths = workspace.queue.paths_with(workspace.repository.changed_paths(change.base, earlier))
        if content_id(workspace.store, earlier, paths) == change.content:
            return False
    return True


def follow_branch(workspace: Workspace, task: Task) -> Task:
    change, _ = observe(workspace, task)
    if change == task.change:
        return task
    if task.state == "commit" and change.commit:
        return record(workspace, task, Committed(change, workspace.repository.message(change.commit)))
    return record(workspace, task, Revised(change))


def _follow_beside_target(workspace: Workspace, task: Task, target: str) -> tuple[Task, str]:
    """The task, and the commit that landed it if there is one."""
    landed = find_landing(workspace, task, target)
    if task.state in AT_GATE and (head := workspace.branch_tip(task)):
        if not landed:
            task = follow_branch(workspace, task)
        elif task.change and task.change.commit != head:
            task = _follow_landed(workspace, task, head)
    return task, landed


def _follow_on_target(workspace: Workspace, task: Task, target: str) -> tuple[Task, str]:
    """Work that was done on the target itself is done once every gate is open, whatever follows it."""
    is_followed = task.state in AT_GATE and workspace.branch_tip(task)
    if is_followed and task.state != "merge":
        task = follow_branch(workspace, task)
    if task.state != "merge":
        return task, ""
    landed = find_landing(workspace, task, target)
    return (follow_branch(workspace, task) if is_followed and not landed else task), landed


def _follow_landed(workspace: Workspace, task: Task, head: str) -> Task:
    """What landed may not be what was verified and reviewed."""
    before = task.change
    assert before
    content = content_id(workspace.store, head, workspace.queue.paths)
    if content == before.content or head == before.base:
        return task
    made_there = commits_made_on(workspace.repository.git, f"refs/heads/{task.branch}")
    if made_there[:1] == [before.commit]:  # Since then the branch has only followed the target.
        return task
    return record(workspace, task, Revised(Change(content, content, before.base, head)))


def _own_base(workspace: Workspace, task: Task, fork: str, head: str) -> str:
    """Where its own commits begin. A blocker's are not its own, nor a rewritten target's old ones."""
    for work in task.slices.checkpoint, task.change, saved_work(workspace.store, task.key):
        if work and (work.base == fork or _lies_between(workspace, fork, work.base, head)):
            return work.base
    return fork


def _lies_between(workspace: Workspace, first: str, middle: str, last: str) -> bool:
    return workspace.repository.is_ancestor(middle, last) and workspace.repository.is_ancestor(first, middle)


def _working_tree(workspace: Workspace, branch: str, *, has_commits: bool) -> str:
    checkout: Path | None = workspace.repository.checkout_of(branch)
    if checkout is None:
        return ""
    worktree = Worktree(workspace.repository.git_in(checkout))
    status = worktree.status()
    # Files that are older than the branch, and that its commits passed over, are the user's own.
    made_at = created_at(worktree.git, f"refs/heads/{branch}") if has_commits and status.untracked else 0
    own = {path for path in status.untracked if made_at and _changed_before(checkout / path, made_at)}
    paths, left_out = stageable(worktree, status, own | made_by_setup(worktree))
    return worktree.tree_with(paths, left_out) if paths else ""


def _changed_before(path: Path, moment: int) -> bool:
    try:
        return path.lstat().st_ctime < moment
    except OSError:  # As an editor's temporary file, which is gone again.
        return True


def _is_rebased(workspace: Workspace, before: Change, base: str, tree: str) -> bool:
    repository = workspace.repository
    if before.base == base or not (before.commit and repository.resolve(before.commit)):
        return False
    aside = workspace.queue.aside()
    return patch_id(repository, before.base, before.commit, aside) == patch_id(repository, base, tree, aside)
