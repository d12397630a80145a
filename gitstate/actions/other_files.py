"""Other tools' task files: checking those that `--queue` names, and finding those that nobody has named."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gitstate.actions.importing import drafts_of_json, not_yet_imported
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError, UsageError
from gitstate.files import read_plain_file
from gitstate.model.plans import MAX_BYTES
from gitstate.sources.formats import read_queue
from gitstate.sources.queue_files import FILE_NAME

# Only the tools' own places are looked in, so the size of the repository does not matter.
_SPECS = ("specs", ".specify/specs", ".kiro/specs", "openspec/changes")
_JSON_FILES = (
    *(f"{folder}prd.json" for folder in ("", "ralph/", ".ralph/", "scripts/ralph/", "tasks/")),
    *(f"{folder}tasks.json" for folder in ("", "tasks/", ".taskmaster/tasks/")),
)
_MOST_NAMED = 10


def from_the_top(workspace: Workspace, written: str) -> str:
    """A path that `--queue` was given, as the queue names it. A spec's folder stands for its tasks.md."""
    top, path = (workspace.repository.checkout or Path.cwd()).resolve(), Path(written).resolve()
    if path.is_dir():
        path /= "tasks.md"
    if path.suffix.lower() == ".json":
        raise UsageError(
            f"--queue takes a Markdown checklist; for this: git grind import {shlex.quote(written)}"
        )
    if not path.is_relative_to(top):
        raise UsageError(f"{written} is outside this repository, so no commit could tick its boxes")
    return path.relative_to(top).as_posix()


def require_named_files(workspace: Workspace) -> None:
    """Refuses a run whose `--queue` names a file that is absent."""
    queue = workspace.queue
    for path in queue.specs.named if queue.specs.is_for_this_command else ():
        if path not in queue.files and path != FILE_NAME:
            raise UsageError(f"--queue names {path}, but {queue.branch} has no such file")


def unread_work(workspace: Workspace) -> list[str]:
    """A line for each file of another tool that has open tasks, with the command that takes them up."""
    top = workspace.queue.checkout
    lines = [*_specs(workspace, top), *_json_files(workspace, top)] if top else []
    rest = [f"... and {len(lines) - _MOST_NAMED} more"] if len(lines) > _MOST_NAMED else []
    return lines[:_MOST_NAMED] + rest


def _specs(workspace: Workspace, top: Path) -> Iterator[str]:
    for file in (file for folder in _SPECS for file in sorted(top.glob(f"{folder}/*/tasks.md"))):
        path = file.relative_to(top).as_posix()
        if path.isprintable() and path not in workspace.queue.specs.paths():
            entries = read_queue(path, read_plain_file(file, MAX_BYTES)).entries
            if count := sum(entry.status == "open" for entry in entries):
                yield f"git grind run --queue {_argument(file)}  # {count} open"


def _json_files(workspace: Workspace, top: Path) -> Iterator[str]:
    for name in _JSON_FILES:
        if data := read_plain_file(top / name, MAX_BYTES + 1):
            with suppress(GrindError):  # Many other things are called tasks.json.
                if new := not_yet_imported(workspace, drafts_of_json(top / name, name, data)):
                    yield f"git grind import {_argument(top / name)}  # {len(new)} open"


def _argument(file: Path) -> str:
    return shlex.quote(os.path.relpath(file))
