"""A task's change: every file with its counts, and the lines of one file a part at a time."""

import hashlib
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Literal, NamedTuple

from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.git.process import split_paths
from gitstate.git.repository import Repository
from gitstate.model.task import Task
from gitstate.model.text import clip
from gitstate.store.content import content_id
from gitstate.store.work import saved_work

_PART = 1000
_LONGEST_LINE = 4000
_MOST_READ = 16 * 2**20
_DIFF = ("diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv")
_OBJECT_ID = re.compile(r"[0-9a-f]{40,64}")
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_REPEATS_THE_NAME = ("diff --git ", "index ", "--- ", "+++ ", "rename ")


class ChangedFile(NamedTuple):
    """One file of a change. The counts are None for a binary file."""

    id: str
    """Names its path and its two versions, so it stays the same after a clean rebase."""
    paths: tuple[str, ...]
    """Its path, after the old one if it was renamed."""
    added: int | None
    removed: int | None


class Line(NamedTuple):
    """One line of a patch, with its number before and after the change."""

    kind: Literal["added", "removed", "same", "note"]
    text: str
    old: int = 0
    new: int = 0
    """For a removed line, that of the line which follows it now."""


class Part(NamedTuple):
    """Some lines of one file's patch."""

    lines: list[Line]
    next_offset: int
    """Zero at the end."""


def changed_files(workspace: Workspace, task: Task) -> list[ChangedFile] | None:
    """None if this clone has none of the work."""
    ends = _ends(workspace, task)
    return _files(workspace.repository, *ends) if ends else None


def lines_of(workspace: Workspace, task: Task, file_id: str, offset: int) -> Part:
    repository, ends = workspace.repository, _ends(workspace, task)
    file = next((x for x in _files(repository, *ends) if x.id == file_id), None) if ends else None
    if not (ends and file):
        raise GrindError("that version of the file is no longer part of the change")
    paths = (f":(top,literal){path}" for path in file.paths)
    with repository.git.start(*_DIFF, "-p", *ends, "--", *paths).process as process:
        assert process.stdout
        patch = process.stdout.read(_MOST_READ)  # Closing the pipe ends git.
    texts = patch.decode(errors="replace").removesuffix("\n").split("\n")
    if len(patch) == _MOST_READ:
        texts.append("The rest is too long to show here.")
    lines = list(islice(_numbered(texts), offset, offset + _PART + 1))
    shown = [line._replace(text=_visible(clip(line.text, _LONGEST_LINE))) for line in lines[:_PART]]
    return Part(shown, offset + _PART if lines[_PART:] else 0)


def _ends(workspace: Workspace, task: Task) -> tuple[str, str] | None:
    repository = workspace.repository
    for ends in _ranges(workspace, task):
        # Anybody may have written these names, so only ids of objects that are here reach git.
        if all(_OBJECT_ID.fullmatch(id) and repository.resolve(f"{id}^{{commit}}") for id in ends):
            return ends
    return None


def _ranges(workspace: Workspace, task: Task) -> Iterator[tuple[str, str]]:
    """Where the change may be found, best first."""
    store, change, landing = workspace.store, task.change, task.landing
    if change and change.no_change:
        return
    if change:
        yield change.base, change.commit
    saved = saved_work(store, task.key)
    # Another clone may have taken the work further, and a verdict would be on what it has made.
    if saved and (not change or change.content == content_id(store, saved.snapshot, workspace.queue.paths)):
        yield saved.base, saved.snapshot
    if landing and _OBJECT_ID.fullmatch(landing.commit):
        yield workspace.repository.resolve(f"{landing.commit}^"), landing.commit


@lru_cache(maxsize=16)
def _files(repository: Repository, old: str, new: str) -> list[ChangedFile]:
    """Git lists each file's versions and paths, and then in the same order each file's counts."""
    fields = iter(split_paths(repository.git.run(*_DIFF, "-z", "--raw", "--numstat", old, new, "--")))
    named: list[tuple[str, tuple[str, ...]]] = []
    files: list[ChangedFile] = []
    for field in fields:
        if field.startswith(":"):
            paths = tuple(islice(fields, 2 if field.split()[-1].startswith("R") else 1))
            named.append((hashlib.sha256(os.fsencode("\0".join((field, *paths)))).hexdigest()[:20], paths))
            continue
        added, removed, path = field.split("\t", 2)
        if not path:  # A rename, whose two paths follow.
            list(islice(fields, 2))
        counts = (None, None) if added == "-" else (int(added), int(removed))
        files.append(ChangedFile(*named[len(files)], *counts))
    return files


def _numbered(texts: list[str]) -> Iterator[Line]:
    old, new, is_header = 0, 0, True
    for text in texts:
        if hunk := _HUNK.match(text):
            old, new, is_header = int(hunk[1]), int(hunk[2]), False
            yield Line("note", text)
        elif is_header := is_header or text.startswith("diff --git "):
            if not text.startswith(_REPEATS_THE_NAME):
                yield Line("note", text)
        elif text.startswith("+"):
            yield Line("added", text, 0, new)
            new += 1
        elif text.startswith("-"):
            yield Line("removed", text, old, max(new, 1))
            old += 1
        elif text.startswith(" "):
            yield Line("same", text, old, new)
            old, new = old + 1, new + 1
        else:
            yield Line("note", text)


def _visible(text: str) -> str:
    """Whoever approves a line must see all of it, so what would print as nothing is spelled out."""
    text = text.removesuffix("\r")
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() or c in "\t\n" else ascii(c)[1:-1] for c in text)
    )
