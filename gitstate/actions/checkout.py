"""The only thing that ever happens in the user's checkout: a fast-forward that keeps their uncommitted changes."""

import hashlib
import os
import stat
from collections.abc import Sequence
from pathlib import Path

from gitstate.actions.settle import note_landings
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.files import read_if_present, write_atomically
from gitstate.git.process import NO_HOOKS, NO_MAINTENANCE, Git, GitError
from gitstate.model.task import Task
from gitstate.tasksmd import merge


class InTheWay(GrindError):
    """The branch cannot move until the user does something."""


def fast_forward(workspace: Workspace, branch: str, old: str, new: str, landed: Sequence[Task] = ()) -> None:
    _move(workspace, branch, old, new, landed)
    note_landings(workspace, f"refs/heads/{branch}", old, new, landed)


def _move(workspace: Workspace, branch: str, old: str, new: str, landed: Sequence[Task]) -> None:
    repository = workspace.repository
    checkout = repository.checkout_of(branch)
    if checkout is None:
        try:
            # Unlike update-ref, this refuses a branch that is being rebased or bisected.
            flags: tuple[str, ...] = (
                "--quiet",
                "--no-write-fetch-head",
                "--no-recurse-submodules",
                "--no-tags",
            )
            repository.git.run(*NO_HOOKS, *NO_MAINTENANCE, "fetch", *flags, ".", f"{new}:refs/heads/{branch}")
        except GitError as error:
            raise InTheWay(_cause(error)) from None
        return
    git = repository.git_in(checkout)
    versions = {
        path: (
            repository.read_file(old, path),
            repository.read_file(new, path),
            read_if_present(checkout / path),
        )
        for path in workspace.queue.paths
    }
    edited = [path for path, (base, theirs, mine) in versions.items() if base != theirs and mine != base]
    staged = {path: git.attempt("rev-parse", "--verify", f":{path}") for path in edited}
    staged_before = git.run("ls-files", "--stage", "-z", "--", *map(_literal, edited)) if edited else b""
    try:
        # With the new version already in the index, git leaves the file itself alone.
        _set_index(git, {path: repository.resolve(f"{new}:{path}") for path in edited}, len(new))
        flags = (
            "--quiet",
            "--ff-only",
            "--no-squash",
            "--no-autostash",
            "--no-overwrite-ignore",
            "--no-stat",
        )
        git.with_environ(GIT_REFLOG_ACTION="git grind").run(*NO_HOOKS, *NO_MAINTENANCE, "merge", *flags, new)
    except GitError as error:
        if edited and "index.lock" not in error.output:
            _set_index(git, dict.fromkeys(edited, ""), len(new), then=staged_before)
        raise InTheWay(_cause(error)) from None
    for path, (base, theirs, mine) in versions.items():
        if mine == base != theirs:
            continue
        mine = read_if_present(checkout / path)
        merged = _merged(path, base, theirs, mine, landed)
        if mine is not None and merged not in (mine, None):
            _rewrite(workspace, checkout / path, mine, merged or b"")
        if (blob := staged.get(path)) and (found := repository.objects.read(blob)) and found.data != base:
            kept = git.text(
                "hash-object", "-w", "--stdin", input=merge.follow(base, theirs, found.data) or b""
            )
            _set_index(git, {path: kept}, len(new))


def tick_off(workspace: Workspace, landed: Sequence[Task]) -> None:
    """Takes these tasks' blocks out of the user's queue files, where no commit did."""
    for task in landed:
        source, checkout = task.definition.source, workspace.queue.checkout
        mine = read_if_present(checkout / source.path) if source and checkout else None
        if source and checkout and mine and merge.copies(mine, task):
            _rewrite(
                workspace, checkout / source.path, mine, merge.without_task(source.path, mine, task) or b""
            )


def _merged(
    path: str, base: bytes | None, theirs: bytes | None, mine: bytes | None, landed: Sequence[Task]
) -> bytes | None:
    merged = merge.follow(base, theirs, mine)
    for task in landed:
        # A block that was never committed, or was edited since, is not one of those that the commit took out.
        if (
            task.definition.source
            and task.definition.source.path == path
            and 0 < merge.copies(merged, task) == merge.copies(mine, task)
        ):
            mine = merged = merge.without_task(path, merged, task)
    return merged


def _rewrite(workspace: Workspace, file: Path, before: bytes, after: bytes) -> None:
    name = f"{file.parent.name}-{file.name}"
    write_atomically(
        workspace.folder / "queue-backups" / f"{hashlib.sha256(before).hexdigest()[:12]}-{name}", before
    )
    real = file.resolve()
    write_atomically(real, after, mode=stat.S_IMODE(real.stat().st_mode))


def _set_index(git: Git, blobs: dict[str, str], id_length: int, then: bytes = b"") -> None:
    """An empty id removes the path."""
    lines = (
        f"100644 {id}\t{path}\0" if id else f"0 {'0' * id_length}\t{path}\0" for path, id in blobs.items()
    )
    if blobs:
        git.run("update-index", "-z", "--index-info", input=os.fsencode("".join(lines)) + then)


def _literal(path: str) -> str:
    return f":(top,literal){path}"


def _cause(error: GitError) -> str:
    lines = error.output.splitlines()
    if paths := [line.strip() for line in lines if line.startswith("\t")]:
        shown = ", ".join(paths[:5]) + ", ..." * (len(paths) > 5)
        return f"landing would overwrite your own {shown}; commit, stash or move what you have there"
    return (lines or ["git refused"])[0].removeprefix("fatal: ").removeprefix("error: ").rstrip(".")
