"""A task's branch on the remote. It only moves forward, and never over work that is not the task's."""

import itertools
import re
from collections.abc import Collection
from typing import NamedTuple

from gitstate.actions.hooks.chaining import has_users_hook
from gitstate.actions.hooks.installation import hooks_folder
from gitstate.errors import GrindError
from gitstate.git.history import patch_id, trailers
from gitstate.git.process import NO_HOOKS, NO_MAINTENANCE
from gitstate.model.messages import TASK_TRAILER
from gitstate.model.names import branch_stem
from gitstate.runner.job import Job
from gitstate.runner.landing import transplant
from gitstate.runner.pull_requests.description import category
from gitstate.runner.pull_requests.history import history_of, recent_versions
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
    """The task's own branch, fetched, or else a name that is free."""
    if job.task.pull_request:
        return _fetched(job, remote, job.task.pull_request.branch)
    stem, taken = branch_stem(job.task.id) or job.task.key, remote.branches()
    # Of any category: the subject may have changed since a push that was never logged.
    for name in (x for x in taken if re.fullmatch(rf"\w+[/-]{re.escape(stem)}(-\d+)?", x)):
        branch = _fetched(job, remote, name)
        if branch.tip and _is_built_on_its_work(job, branch.tip):
            return branch
    return Branch(_free_name(category(job) or _UNTYPED, stem, taken), "")


def has_others_work(job: Job, tip: str) -> bool:
    """Whether somebody has changed the branch. Bringing it up to date with the target is no change."""
    repository, past = job.run.repository, history_of(job)
    if not tip or tip == past.tip:
        return False
    patch, ours = _patch(job, tip), recent_versions(job)
    is_rewritten = bool(past.tip)  # If this clone lacks that commit, the branch no longer has it.
    if past.tip and repository.resolve(past.tip):
        is_rewritten = not repository.is_ancestor(past.tip, tip)
        if patch is not None and patch == _patch(job, past.tip):
            # Commits that undo each other were dropped. A push from here would bring back our copies of them.
            return is_rewritten and repository.is_ancestor(tip, job.change.commit)
        # To go back to an earlier form of ours, by a revert or by force, is a change too.
        ours = [change for change in ours if change in past.unpushed]
    elif past.is_joining:
        return True
    return not any(
        (not is_rewritten and repository.is_ancestor(tip, change.commit))
        or patch_id(repository, change.base, change.commit, ()) == patch
        for change in ours
    )


def check_history(job: Job, branch: Branch) -> None:
    """Raises `Obstacle` where going on could restore what a person has dropped with a force-push."""
    repository, target, past = job.run.repository, job.run.target.tip(), history_of(job)
    if not branch.tip:
        return
    if past.is_joining and not repository.resolve(past.tip):
        raise Obstacle(
            f"{branch.name} was force-pushed, and this clone lacks {past.tip[:12]} to see what was dropped; "
            "run the task in the clone that last worked on it"
        )
    for base in {x.base for x in recent_versions(job) if not repository.is_ancestor(x.base, target)}:
        shared = repository.merge_base(base, branch.tip)
        if shared and not repository.is_ancestor(shared, target):
            raise Obstacle(
                f"{branch.name} has {shared[:12]}, which was dropped from {job.run.config.target}; "
                "rebase the branch without that commit, and force-push it"
            )


def holds_the_change(job: Job, tip: str) -> bool:
    """Whether the branch has the content that we verified and pushed, of the change as it stands."""
    offered = history_of(job).offered
    pushed = (x for x in recent_versions(job) if x.commit == offered and x.id == job.change.id)
    return bool(tip) and any(
        transplant.content(job, x.commit) == transplant.content(job, tip) for x in pushed
    )


def push(slot: Slot, job: Job, remote: Remote, branch: Branch) -> str:
    """Afterwards the branch differs from the target by the change, queue files aside. Returns its tip."""
    repository, change = job.run.repository, job.change
    is_forward = not branch.tip or repository.is_ancestor(branch.tip, change.commit)
    head = change.commit if is_forward else _follow_up(slot, job, branch)
    if repository.merge_base(head, job.run.target.tip()) != change.base:
        raise Obstacle(f"{branch.name} and the verified change start from different commits of the target")
    if head != branch.tip:
        # It moves forward from the tip that we read. From any earlier one, it would restore dropped commits.
        update = Push(f"refs/heads/{branch.name}", head, branch.tip)
        try:
            # Large files go first, since the forge shows the commit at once, but not before the hook agrees.
            if remote.has_large_files and has_users_hook(hooks_folder(repository), "pre-push"):
                remote.try_push(update)
            remote.upload_large_files(update)
            remote.push([update], is_code=True)
        except Rejected as cause:
            raise Obstacle(f"{remote.name} refused the push to {branch.name}: {cause}") from None
    return head


def _patch(job: Job, tip: str) -> str | None:
    """Names what a request from this commit would change. None if it is unrelated to the target."""
    fork = job.run.repository.merge_base(tip, job.run.target.tip())
    return patch_id(job.run.repository, fork, tip, ()) if fork else None


def _fetched(job: Job, remote: Remote, name: str) -> Branch:
    remote.fetch(f"{name}*", state=False)  # As a pattern, so that our copy of a deleted branch goes too.
    return Branch(name, job.run.repository.resolve(remote.tracking(name)))


def _free_name(folder: str, stem: str, taken: Collection[str]) -> str:
    """Git cannot have both `docs` and `docs/x`. Some systems do not tell names apart by case."""
    lowered = [f"{name.lower()}/" for name in taken]
    first = f"{folder}-{stem}" if f"{folder}/" in lowered else f"{folder}/{stem}"
    names = itertools.chain([first], (f"{first}-{number}" for number in itertools.count(2)))
    return next(name for name in names if not any(x.startswith(f"{name.lower()}/") for x in lowered))


def _follow_up(slot: Slot, job: Job, branch: Branch) -> str:
    """The verified files, on top of what was pushed. The target is merged apart, so rework shows alone."""
    slot.reset(branch.tip)
    repository, change, git = job.run.repository, job.change, slot.worktree.git
    edited = repository.changed_paths(repository.merge_base(change.base, branch.tip), branch.tip)
    queue_files = list(filter(job.run.workspace.queue.includes, edited))
    if not repository.is_ancestor(change.base, branch.tip):
        flags = ("--no-commit", "--no-ff", "--no-verify-signatures")
        if git.attempt(*NO_HOOKS, *NO_MAINTENANCE, "merge", *flags, change.base) is None:
            _stage_change(slot, job, branch, queue_files)  # It has the conflicts resolved.
        transplant.commit_staged(slot, f"Merge branch '{job.run.config.target}' into {branch.name}")
    _stage_change(slot, job, branch, queue_files)
    if git.text("write-tree") != repository.resolve(f"{slot.head()}^{{tree}}"):
        transplant.commit_staged(slot, repository.message(change.commit))
    return slot.head()


def _stage_change(slot: Slot, job: Job, branch: Branch, queue_files: list[str]) -> None:
    """But for these files, which stay as they are staged: only a person edits a queue file on the branch."""
    git = slot.worktree.git
    if not queue_files:
        git.run("read-tree", "--reset", "-u", job.change.commit)
        return
    listing = "--literal-pathspecs", "ls-files", "-z", "--stage"
    if git.run(*listing, "--unmerged", "--", *queue_files):
        raise Obstacle(
            f"{branch.name} and the target both edit {queue_files[0]}; merge the target into the branch"
        )
    entries = git.run(*listing, "--", *queue_files)
    git.run("read-tree", "--reset", "-u", job.change.commit)
    git.run("update-index", "--force-remove", "--", *queue_files)
    git.run("update-index", "-z", "--index-info", input=entries)


def _is_built_on_its_work(job: Job, tip: str) -> bool:
    repository = job.run.repository
    fork = repository.merge_base(tip, job.run.target.tip())
    if not fork or all(id != job.task.id for id, _ in trailers(repository, TASK_TRAILER, tip, fork)):
        return False
    is_below = any(repository.is_ancestor(change.commit, tip) for change in recent_versions(job))
    return is_below or not has_others_work(job, tip)
