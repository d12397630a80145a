"""Editing the user's queue file on their word: adding an entry, or moving one to another priority."""

import os
import stat
import textwrap
from collections.abc import Callable

from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError, UsageError
from gitstate.files import read_if_present, write_atomically
from gitstate.model.names import slug
from gitstate.model.values import Source
from gitstate.sources.queue_files import FILE_NAME, is_queue_file
from gitstate.sources.tasksmd.edit import append, move
from gitstate.sources.tasksmd.parse import parse


def add_entry(workspace: Workspace, title: str, details: str, priority: str | None) -> str:
    """Returns the id that it is given."""
    with workspace.store.locked():
        id = _unused_id(workspace, title)
        block = f"- [ ] {title}\n  - **ID**: {id}"
        if details:
            first, *rest = details.split("\n")
            is_one_line = not (rest or first.startswith(("```", "~~~", "<!--")))
            block += "\n  - **Details**:" + (
                f" {first}" if is_one_line else f"\n{textwrap.indent(details, '    ')}"
            )
        entry, *others = parse(block.encode()).entries or [None]
        if not entry or others or entry.hold or (entry.title, entry.id, entry.block) != (title, id, block):
            cause = entry.hold if entry and entry.hold else "part of it has a meaning of its own there"
            raise UsageError(f"that cannot be written in {FILE_NAME} as it is: {cause}")
        _edit_file(workspace, FILE_NAME, lambda data: append(data or b"# Tasks\n", entry, priority))
    return id


def can_move(source: Source) -> bool:
    """An issue, or a task of another tool's list, has its place for reasons of its own."""
    return source.kind == "file" and is_queue_file(source.path)


def set_priority(workspace: Workspace, source: Source, priority: str | None) -> None:
    """An entry's priority is the heading that it stands under."""

    def moved(data: bytes) -> bytes:
        for entry in parse(data).entries:
            if (entry.status, entry.digest, entry.headings) == ("open", source.digest, source.headings):
                return move(data, entry, priority)
        raise GrindError(f"its entry is not in your copy of {source.path}; pull, and try again")

    with workspace.store.locked():
        _edit_file(workspace, source.path, moved)


def _unused_id(workspace: Workspace, title: str) -> str:
    store, id = workspace.store, slug(workspace.store.redact(title))
    is_used = store.index.tasks_with_id(id) or any(card.task.id == id for card in store.board.named(id))
    return f"{id}-{os.urandom(2).hex()}" if is_used else id


def _edit_file(workspace: Workspace, path: str, edited: Callable[[bytes], bytes]) -> None:
    queue = workspace.queue
    if not queue.checkout:
        raise GrindError(f"{queue.branch} is not checked out, so its {path} cannot be edited; switch to it")
    file = (queue.checkout / path).resolve()
    before = read_if_present(file)
    mode = 0o644 if before is None else stat.S_IMODE(file.stat().st_mode)
    write_atomically(file, edited(before or b""), mode=mode)
    workspace.sources.read()
