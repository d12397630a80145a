"""A task's change as a patch of bounded size, file by file."""

import re
from typing import NamedTuple

from gitstate.actions.workspace import Workspace
from gitstate.git.repository import Repository
from gitstate.model.task import Task
from gitstate.store.work import saved_work

_MAX_BYTES = 120_000
_MAX_LINES = 2500
_OBJECT_ID = re.compile(r"[0-9a-f]{40,64}")


class FileDiff(NamedTuple):
    """The part of a patch that is about one file, with its counts of lines added and removed."""

    path: str
    lines: list[str]
    added: int
    removed: int


class Diff(NamedTuple):
    """A task's patch, file by file, and whether it was cut short."""

    files: list[FileDiff]
    is_cut: bool


def diff_of(workspace: Workspace, task: Task) -> Diff | None:
    """The task's change as a patch, or None if this clone has none of the work."""
    repository = workspace.repository
    for ends in _ranges(workspace, task):
        # Anybody may have written these names, so only ids of objects that are here reach git.
        if all(_OBJECT_ID.fullmatch(id) and repository.resolve(f"{id}^{{commit}}") for id in ends):
            return _read(repository, *ends)
    return None


def _ranges(workspace: Workspace, task: Task) -> list[tuple[str, str]]:
    """Where the change may be found, best first."""
    change, landing = task.change, task.landing
    if change and change.no_change:
        return []
    ranges = [(change.base, change.commit)] if change else []
    if saved := saved_work(workspace.store, task.key):
        ranges.append((saved.base, saved.snapshot))
    if landing and _OBJECT_ID.fullmatch(landing.commit):
        ranges.append((workspace.repository.resolve(f"{landing.commit}^"), landing.commit))
    return ranges


def _read(repository: Repository, old: str, new: str) -> Diff:
    arguments = ("-c", "core.quotePath=false", "diff-tree", "-r", "-p", "-M", old, new, "--")
    with repository.git.start(*arguments).process as process:
        assert process.stdout
        patch = process.stdout.read(_MAX_BYTES)  # Closing the pipe ends git.
    lines = patch.decode(errors="replace").removesuffix("\n").split("\n")
    parts = re.split(r"(?m)^diff --git ", "\n".join(lines[:_MAX_LINES]))[1:]
    return Diff([_file(part) for part in parts], len(patch) == _MAX_BYTES or len(lines) > _MAX_LINES)


def _file(part: str) -> FileDiff:
    names, *lines = part.removesuffix("\n").split("\n")
    start = next((number for number, line in enumerate(lines) if line.startswith("@@")), len(lines))
    header, hunks = lines[:start], lines[start:]
    renamed = [line.split(" ", 2)[-1] for line in header if line.startswith("rename ")]
    # Without a rename, git gives the same path twice.
    path = " → ".join(renamed) or names[: len(names) // 2].strip('"').removeprefix("a/")
    notes = [line for line in header if not line.startswith(("index ", "--- ", "+++ ", "rename "))]
    added, removed = (sum(line.startswith(sign) for line in hunks) for sign in "+-")
    return FileDiff(path, notes + hunks, added, removed)
