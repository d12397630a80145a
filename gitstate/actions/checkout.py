"""All that ever happens in the user's checkout: a fast-forward that keeps their uncommitted changes."""

import hashlib
import json
import os
import stat
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gitstate.actions.trailers import note_landings
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.files import read_if_present, remove_drafts, write_atomically
from gitstate.git.process import NO_HOOKS, NO_MAINTENANCE, Git, GitError, split_paths
from gitstate.git.worktree import Worktree
from gitstate.model.task import Task
from gitstate.sources.tasksmd import merge

_FETCH = ("fetch", "--quiet", "--no-write-fetch-head", "--no-recurse-submodules", "--no-tags", ".")
_MERGE = ("merge", "--quiet", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", "-n")
_PAUSES_FOR_INDEX = 0.05, 0.15, 0.3, 0.5
_SWITCHED = "switched before"
# A merge moves whichever branch is checked out. It sets ORIG_HEAD before it touches any file, and it holds
# the lock on HEAD while this hook is asked about the branch.
_GUARD = f"""#!/bin/sh
[ "$1" = prepared ] && read -r old new ref || exit 0
read -r head 2>/dev/null <"${{GIT_DIR:-.git}}/HEAD" && [ "$head" = "ref: $GRIND_BRANCH" ] && exit 0
[ "$(git symbolic-ref --quiet HEAD)" != "$GRIND_BRANCH" ] || exit 0
echo "{_SWITCHED} $ref" >&2
exit 1
""".encode()


class InTheWay(GrindError):
    """The branch cannot move until the user does something."""


class _Move(NamedTuple):
    """A fast-forward under queue files that the user has edited.

    It takes three steps, so it is written down.
    """

    branch: str
    old: str
    new: str
    keys: list[str]
    paths: list[str]
    """The queue files that differ from `old` in the checkout."""
    staged: dict[str, str]
    """The index entries of those that `new` changes too, as "mode id", or empty."""


def fast_forward(workspace: Workspace, branch: str, old: str, new: str, landed: Sequence[Task] = ()) -> None:
    repository = workspace.repository
    try:
        checkout = repository.checkout_of(branch)
        move = checkout and _plan(workspace, checkout, branch, old, new, landed)
        if not (checkout and move and _merge_patiently(workspace, checkout, move)):
            # Unlike update-ref, a fetch refuses a branch that is being rebased or bisected.
            repository.git.run(*NO_HOOKS, *NO_MAINTENANCE, *_FETCH, f"{new}:refs/heads/{branch}")
    except GitError as error:
        raise InTheWay(_cause(error)) from None
    note_landings(workspace, f"refs/heads/{branch}", old, new, landed)


def finish_interrupted_move(workspace: Workspace) -> None:
    journal = workspace.store.folder / "moving"
    with workspace.store.locked():
        if data := read_if_present(journal):
            move = _Move(*json.loads(data))
            if checkout := workspace.repository.checkout_of(move.branch):
                _conclude(workspace, checkout, move)
            journal.unlink()


def tick_off(workspace: Workspace, landed: Sequence[Task]) -> None:
    """Takes these tasks' blocks out of the user's queue files, where no commit did."""
    for task in landed:
        source, checkout = task.definition.source, workspace.queue.checkout
        mine = read_if_present(checkout / source.path) if source and checkout else None
        if source and checkout and mine and merge.copies(mine, task):
            _rewrite(workspace, checkout / source.path, mine, merge.without_task(source.path, mine, task))


def _plan(
    workspace: Workspace, checkout: Path, branch: str, old: str, new: str, landed: Sequence[Task]
) -> _Move:
    read = workspace.repository.read_file
    paths = [path for path in workspace.queue.paths if read_if_present(checkout / path) != read(old, path)]
    staged = {path: "" for path in paths if read(old, path) != read(new, path)}
    for path in staged:
        versions = read(old, path), read(new, path), read_if_present(checkout / path)
        if title := merge.edited_by_both(path, *versions):
            raise InTheWay(f"{title!r} in {path} has changed there, and you have edited it; commit, and pull")
    if staged:
        literal = (f":(top,literal){path}" for path in staged)
        for entry in split_paths(
            workspace.repository.git_in(checkout).run("ls-files", "--stage", "-z", "--", *literal)
        ):
            facts, _, path = entry.partition("\t")
            if not facts.endswith(" 0"):
                raise InTheWay(f"{path} has a conflict that is not resolved yet")
            staged[path] = facts.removesuffix(" 0")
    return _Move(branch, old, new, [task.key for task in landed], paths, staged)


def _merge_patiently(workspace: Workspace, checkout: Path, move: _Move) -> bool:
    """False if the user has switched to another branch, which is left as it was.

    Editors and prompts run `git status` all the time, which locks the index for a moment.
    """
    repository, pauses = workspace.repository, list(_PAUSES_FOR_INDEX)
    while True:
        try:
            _merge_into(workspace, checkout, move)
            return True
        except GitError as error:
            if _SWITCHED in error.output or repository.checkout_of(move.branch) != checkout:
                _take_back(repository.git_in(checkout), move, error)
                return False
            if not pauses or "index.lock" not in error.output or repository.tip(move.branch) != move.old:
                raise
        time.sleep(pauses.pop(0))


def _take_back(git: Git, move: _Move, error: GitError) -> None:
    """Undoes what a merge did to the checkout before the guard stopped it."""
    with suppress(GitError):  # If their index is locked, we never changed it.
        _set_index(git, move, move.staged)
    if _SWITCHED in error.output and f"{_SWITCHED} ORIG_HEAD" not in error.output:
        git.run("read-tree", "-m", "-u", move.new, "HEAD")


def _guarded_merge(workspace: Workspace, git: Git, move: _Move) -> None:
    """Moves no branch but the target. None of the user's hooks runs."""
    hook = workspace.store.folder / "landing-hooks/reference-transaction"
    if read_if_present(hook) != _GUARD or not os.access(hook, os.X_OK):
        write_atomically(hook, _GUARD, mode=0o755)
    options = ("-c", f"core.hooksPath={hook.parent}", *NO_MAINTENANCE)
    Worktree(git.with_environ(GRIND_BRANCH=f"refs/heads/{move.branch}")).merge(*options, *_MERGE, move.new)


def _merge_into(workspace: Workspace, checkout: Path, move: _Move) -> None:
    repository = workspace.repository
    git = repository.git_in(checkout).with_environ(GIT_REFLOG_ACTION="git grind")
    if not move.paths:
        _guarded_merge(workspace, git, move)
        return
    with workspace.store.locked():
        write_atomically(workspace.store.folder / "moving", json.dumps(move).encode())
        try:
            # With the new version already in the index, git leaves the file itself alone.
            blobs = {path: repository.resolve(f"{move.new}:{path}") for path in move.staged}
            _set_index(
                git,
                move,
                {path: blob and f"{move.staged[path][:6] or 100644} {blob}" for path, blob in blobs.items()},
            )
            _guarded_merge(workspace, git, move)
        finally:
            finish_interrupted_move(workspace)


def _conclude(workspace: Workspace, checkout: Path, move: _Move) -> None:
    """Merges the user's copies if the branch moved, and otherwise puts their index back."""
    repository, git = workspace.repository, workspace.repository.git_in(checkout)
    tip = repository.tip(move.branch)
    if tip == move.old:
        with suppress(GitError):  # If their index is locked, we never changed it.
            _set_index(git, move, move.staged)
    landed = [workspace.store.task(key) for key in move.keys]
    for path in move.paths if repository.is_ancestor(move.new, tip) else ():
        base, theirs = repository.read_file(move.old, path), repository.read_file(move.new, path)
        if (mine := read_if_present(checkout / path)) is not None:
            remove_drafts((checkout / path).resolve())
            _rewrite(workspace, checkout / path, mine, _merged(path, base, theirs, mine, landed))
        mode, _, blob = move.staged.get(path, "").partition(" ")
        if blob and tip == move.new and (found := repository.objects.read(blob)) and found.data != base:
            kept = git.text(
                "hash-object", "-w", "--stdin", input=merge.follow(base, theirs, found.data, path) or b""
            )
            _set_index(git, move, {path: f"{mode} {kept}"})


def _merged(
    path: str, base: bytes | None, theirs: bytes | None, mine: bytes | None, landed: Sequence[Task]
) -> bytes | None:
    merged = merge.follow(base, theirs, mine, path)
    for task in landed:
        # A block that was never committed, or was edited since, is not one of those that the commit took out.
        if 0 < merge.copies(merged, task) == merge.copies(mine, task):
            mine = merged = merge.without_task(path, merged, task)
    return merged


def _rewrite(workspace: Workspace, file: Path, before: bytes, after: bytes | None) -> None:
    if after is None or after == before:
        return
    name = f"{hashlib.sha256(before).hexdigest()[:12]}-{file.parent.name[:100]}-{file.name}"
    write_atomically(workspace.folder / "queue-backups" / name, before)
    real = file.resolve()
    write_atomically(real, after, mode=stat.S_IMODE(real.stat().st_mode))


def _set_index(git: Git, move: _Move, entries: dict[str, str]) -> None:
    """An empty entry removes the path."""
    absent = f"0 {'0' * len(move.new)}"
    if lines := "".join(f"{entry or absent}\t{path}\0" for path, entry in entries.items()):
        git.run("update-index", "-z", "--index-info", input=os.fsencode(lines))


def _cause(error: GitError) -> str:
    lines = error.output.splitlines()
    if paths := [line.strip() for line in lines if line.startswith("\t")]:
        shown = ", ".join(paths[:5]) + (", ..." if len(paths) > 5 else "")
        return f"landing would overwrite your own {shown}; commit, stash or move what you have there"
    if "refusing to fetch into" in error.output.lower():
        return "you are rebasing or bisecting the target; finish or abort that"
    return (lines or ["git refused"])[0].removeprefix("fatal: ").removeprefix("error: ").rstrip(".")
