"""Adding the tasks of another tool's file to TASKS.md, each of them once."""

import stat
from contextlib import suppress
from pathlib import Path

import msgspec

from gitstate.actions.envelope import Document
from gitstate.actions.given_files import json_of
from gitstate.actions.guards import require_person
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.files import read_if_present, write_atomically
from gitstate.sources.imports.drafts import Draft, Drafts, title_of, with_drafts
from gitstate.sources.imports.json_files import read_json
from gitstate.sources.past_ids import PastIds
from gitstate.sources.queue_files import FILE_NAME, is_queue_file
from gitstate.sources.tasksmd.parse import parse


def queue_file(workspace: Workspace) -> Path:
    """The file that an import adds to. Refuses if nothing can be imported here."""
    require_person(workspace, "import tasks")
    if not workspace.queue.checkout:
        raise GrindError(f"{workspace.queue.branch} is not checked out, so its {FILE_NAME} cannot be edited")
    return (workspace.queue.checkout / FILE_NAME).resolve()


def name_from_the_top(workspace: Workspace, path: Path) -> str:
    """As an agent would find it. A file outside the repository goes by its name alone."""
    path, top = path.parent.resolve() / path.name, workspace.repository.checkout
    return (
        path.relative_to(top.resolve()).as_posix()
        if top and path.is_relative_to(top.resolve())
        else path.name
    )


def drafts_of_json(path: Path, name: str, data: bytes, tag: str = "") -> Drafts:
    current = ""
    with suppress(msgspec.DecodeError, OSError):
        state = read_if_present(path.parent.parent / "state.json") or b""
        current = str(msgspec.json.decode(state, type=dict[str, object]).get("currentTag"))
    return read_json(json_of(data, name), name, tag, current)


def known_titles(workspace: Workspace) -> dict[str, str]:
    """The title of each entry that has an id, ticked or not."""
    files = (data for path, data in workspace.queue.files.items() if is_queue_file(path))
    return {entry.id: entry.title for data in files for entry in parse(data).entries if entry.id}


def not_yet_imported(workspace: Workspace, drafts: Drafts) -> list[Draft]:
    """The open tasks whose ids are in no queue file, not in the log, and not in the files' history."""
    queue, present = workspace.queue, known_titles(workspace)
    new = [
        x for x in drafts.tasks if not (x.is_done or x.id in present or workspace.store.board.is_logged(x.id))
    ]
    past = PastIds(workspace.store, [workspace.repository.tip(queue.branch)], queue.paths)
    unused = past.never_used([draft.id for draft in new])
    return [draft for draft in new if unused is None or draft.id in unused]


def add_drafts(workspace: Workspace, drafts: Drafts, origin: str) -> Document:
    """Leaves the new entries uncommitted, for the user to read."""
    file = queue_file(workspace)
    with workspace.store.locked():
        workspace.sources.read()
        new, titles = not_yet_imported(workspace, drafts), known_titles(workspace)
        done = {draft.id for draft in drafts.tasks if draft.is_done}
        if new:
            before = read_if_present(file)
            mode = 0o644 if before is None else stat.S_IMODE(file.stat().st_mode)
            write_atomically(file, with_drafts(before or b"", new, origin, done), mode=mode)
    new_ids = {draft.id for draft in new}
    earlier = [draft for draft in drafts.tasks if not draft.is_done and draft.id not in new_ids]
    for draft in earlier:
        for task in workspace.store.index.tasks_with_id(draft.id)[:1]:
            titles.setdefault(draft.id, task.definition.title)
    renamed = [
        f"{draft.id} is not imported, since a task with another title has or had that id: {titles[draft.id]}"
        for draft in earlier
        if titles.get(draft.id, title_of(draft)) != title_of(draft)
    ]
    message = f"Added {len(new)} task(s) to {FILE_NAME}" if new else "Nothing to add"
    message += f"; {len(earlier)} were imported before" if earlier else ""
    message += f"; {len(done)} are done or cancelled" if done else ""
    return {
        "added": [{"id": draft.id, "title": title_of(draft)} for draft in new],
        "notices": drafts.notes + renamed,
        "message": f"{message}." + (" Read them, then: git grind run" if new else ""),
    }
