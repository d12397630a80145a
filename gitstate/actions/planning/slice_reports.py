"""Reporting a slice that was done outside a run."""

from pathlib import Path
from typing import Annotated

from msgspec.structs import replace

from gitstate.actions.claims import own_claim
from gitstate.actions.envelope import Document, current
from gitstate.actions.given_files import read_bounded
from gitstate.actions.guards import idle_task, require
from gitstate.actions.outside import hand_over
from gitstate.actions.planning.slices import OnSlice, find_slice
from gitstate.actions.reports import Implement, place_of_work
from gitstate.actions.requests import doc
from gitstate.actions.standalone_commit import commit_changes, proposed_message
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.git.worktree import Worktree
from gitstate.model import events as e
from gitstate.model.messages import trailers_of
from gitstate.model.slices import Checkpoint
from gitstate.model.task import Task
from gitstate.store import refs


class Complete(OnSlice, kw_only=True):
    """The request of `slice complete`."""

    notes: Annotated[str, doc("What was done, for whoever does the next slice.")] = ""
    proposal_file: Annotated[
        str,
        doc(
            "Commit the work, with the message that this JSON file proposes: type, scope, summary, what, why."
        ),
    ] = ""
    worktree: Annotated[str, doc("Where the work was done. Default: the task's worktree, else here.")] = ""


def complete(workspace: Workspace, request: Complete) -> Document:
    """Report that the next slice is done. With a proposal, it is committed too."""
    task = idle_task(workspace, request.id)
    lock = refs.TASK_LOCKS + task.key
    if not workspace.leases.acquire(lock, workspace.repository.identity.name):
        raise GrindError(f"another process is at work on {task.id}; try again when it has ended")
    try:
        workspace.store.refresh()
        task, preface = _complete(workspace, workspace.store.index.task(task.key) or task, request)
    finally:
        workspace.leases.release(lock)
    return current(workspace, task, preface)


def _complete(workspace: Workspace, task: Task, request: Complete) -> tuple[Task, str]:
    found = find_slice(workspace, task, request.slice)
    id = found.slice.id
    if found.status == "completed":
        return task, f"Slice {id} was already completed; nothing was done."
    require(workspace, task, "slice complete")
    if id != task.next_slice:
        raise GrindError(f"the next slice of {task.id} is {task.next_slice}, not {id}")
    known = task.worktree if task.worktree and Path(task.worktree).is_dir() else ""
    worktree, branch = place_of_work(workspace, Implement(id=task.id, worktree=request.worktree or known))
    _require_earlier_slices(workspace, task, branch)
    placed = replace(task, worktree=worktree, branch=branch)
    preface = _commit(workspace, placed, Path(request.proposal_file)) if request.proposal_file else ""
    head = workspace.repository.tip(branch)
    base = workspace.repository.merge_base(head, workspace.repository.tip(workspace.target_of(task)))
    checkpoint = Checkpoint(base, head) if base and base != head else None
    events = (
        *([] if task.outside_claim else [own_claim(workspace, task)]),
        *([] if (task.worktree, task.branch) == (worktree, branch) else [e.HandedOver(worktree, branch)]),
        e.SliceCompleted(id, checkpoint, request.notes, reported=True),
    )
    return hand_over(workspace, placed, *events), preface


def _require_earlier_slices(workspace: Workspace, task: Task, branch: str) -> None:
    """On the task's own branch they may have been amended or rebased."""
    repository, checkpoint = workspace.repository, task.slices.checkpoint
    if (
        checkpoint
        and branch != task.branch
        and not repository.is_ancestor(checkpoint.commit, repository.tip(branch))
    ):
        raise GrindError(
            f"{branch} lacks the slices that are done; get them with: git grind workspace prepare {task.id}"
        )


def _commit(workspace: Workspace, task: Task, proposal_file: Path) -> str:
    repository, trailers = workspace.repository, trailers_of(task)
    with proposal_file.open("rb") as file:
        conventional = workspace.settings.commit_style == "conventional"
        message = proposed_message(workspace, read_bounded(file), conventional=conventional)
    if task.branch == workspace.target_of(task):
        raise GrindError(f"a slice is not committed on the target; first: git switch -c grind/{task.id}")
    head = repository.tip(task.branch)
    # An earlier call may have committed, and then been interrupted.
    if all(f"\n{name}: {value}\n" in repository.message(head) for name, value in trailers.items()):
        return f"The slice was already committed as {head[:12]}."
    worktree = Worktree(repository.git_in(Path(task.worktree)))
    made = commit_changes(workspace, worktree, message, trailers, proposal_file)
    outcome = f"Committed as {made['commit'][:12]}." if made["commit"] else "There was nothing to commit."
    return outcome + (f" Left out: {', '.join(made['left_out'][:20])}." if made["left_out"] else "")
