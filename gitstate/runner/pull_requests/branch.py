"""A task's branch on the remote. It only moves forward, and never over work that is not the task's."""

from typing import NamedTuple

from gitstate.actions.stacks import versions
from gitstate.errors import GrindError
from gitstate.git.history import patch_id, trailers
from gitstate.git.process import NO_HOOKS, NO_MAINTENANCE
from gitstate.model.messages import TASK_TRAILER
from gitstate.model.names import branch_stem
from gitstate.runner.job import Job
from gitstate.runner.landing import transplant
from gitstate.runner.pull_requests.description import category
from gitstate.runner.worktrees.slot import Slot
from gitstate.store.remote import Push, Rejected, Remote

_UNTYPED = "task"  # Not `grind`: a remote may keep our state under refs/heads/grind/.


class Obstacle(GrindError):
    """Something on the remote that a person has to clear."""


class Branch(NamedTuple):
    """The branch on the remote that a task's pull request is made from."""

    name: str
    tip: str
    """Empty while the remote lacks it."""


def find_branch(job: Job, remote: Remote) -> Branch:
    task, repository = job.task, job.run.repository
    stem = branch_stem(task.id) or task.key
    # Of any category: the subject may have changed since a push that was never logged.
    remote.fetch(f"*/{stem}", state=False)
    prefix = remote.tracking("")
    tips = {ref.removeprefix(prefix): tip for ref, tip in repository.refs(f"{prefix}*/{stem}").items()}
    if task.pull_request:
        name = task.pull_request.branch
    else:
        pushed = (name for name, tip in tips.items() if _holds_only_its_work(job, tip))
        name = next(pushed, f"{category(job) or _UNTYPED}/{stem}")
    if name not in tips or _holds_only_its_work(job, tips[name]):
        return Branch(name, tips.get(name, ""))
    if task.pull_request:
        raise Obstacle(
            f"{name} on {remote.name} has changes that are not this task's. Merge {remote.name}/{name} into "
            f"its work (git grind workspace prepare {task.id}), then: git grind release {task.id}"
        )
    raise Obstacle(f"{remote.name} has a branch {name} that is not this task's; rename or delete it there")


def push(slot: Slot, job: Job, remote: Remote, branch: Branch) -> None:
    """Afterwards the branch differs from the target by exactly the task's change."""
    repository, change = job.run.repository, job.change
    is_forward = not branch.tip or repository.is_ancestor(branch.tip, change.commit)
    head = change.commit if is_forward else _follow_up(slot, job, branch)
    if repository.merge_base(head, job.run.target.tip()) != change.base:
        raise Obstacle(f"{branch.name} and the verified change start from different commits of the target")
    if head != branch.tip:
        try:
            remote.push([Push(f"refs/heads/{branch.name}", head, None if branch.tip else "")], is_code=True)
        except Rejected as cause:
            raise Obstacle(f"{remote.name} refused the push to {branch.name}: {cause}") from None


def _follow_up(slot: Slot, job: Job, branch: Branch) -> str:
    """The verified files, on top of what was pushed. The target is merged apart, so rework shows alone."""
    slot.reset(branch.tip)
    repository, change, git = job.run.repository, job.change, slot.worktree.git
    if not repository.is_ancestor(change.base, branch.tip):
        flags = ("--no-commit", "--no-ff", "--no-verify-signatures")
        if git.attempt(*NO_HOOKS, *NO_MAINTENANCE, "merge", *flags, change.base) is None:
            git.run("read-tree", "--reset", "-u", change.commit)  # It has the conflicts resolved.
        transplant.commit_staged(slot, f"Merge branch '{job.run.config.target}' into {branch.name}")
    if repository.resolve(f"{slot.head()}^{{tree}}") != repository.resolve(f"{change.commit}^{{tree}}"):
        git.run("read-tree", "--reset", "-u", change.commit)
        transplant.commit_staged(slot, repository.message(change.commit))
    return slot.head()


def _holds_only_its_work(job: Job, tip: str) -> bool:
    """Whether it is part of a version of the task's change, or one of them brought up to date by the host."""
    repository = job.run.repository
    fork = repository.merge_base(tip, job.run.target.tip())
    if not fork or all(id != job.task.id for id, _ in trailers(repository, TASK_TRAILER, tip, fork)):
        return False
    patch = patch_id(repository, fork, tip, ())
    return any(
        repository.is_ancestor(tip, change.commit)
        or patch_id(repository, change.base, change.commit, ()) == patch
        for change in versions(job.run.workspace, job.task)
        if change.commit and repository.resolve(change.commit)
    )
