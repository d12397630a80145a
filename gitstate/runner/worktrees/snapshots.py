"""Reading the work that lies in a worktree, whatever was done there with git."""

from gitstate.actions.staging import stageable
from gitstate.git import replay
from gitstate.git.process import split_paths
from gitstate.git.repository import Repository
from gitstate.git.worktree import Worktree


def files_and_work(
    repository: Repository, worktree: Worktree, base: str, private: set[str]
) -> tuple[str, str]:
    """The files as they lie, and their edits on the base. They differ if HEAD has left the base."""
    status, git = worktree.status(), worktree.git
    start = base
    if base and status.head != base:  # What was committed is sifted for credentials like the rest.
        listing = ("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=A")
        status.added.extend(split_paths(git.run(*listing, base, status.head)))
        start = repository.merge_base(status.head, base)
    files = worktree.tree_with(*stageable(worktree, status, private))
    return files, files if start == base else replay.on_base(git, start, files, base)
