"""Marks by which another process can find a run's credentials in a transcript, without being given them.

A mark has a value's first two characters, its length and its hash.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path

from gitstate.actions.transcripts import names_in
from gitstate.actions.workspace import Workspace
from gitstate.files import write_atomically


def record_marks(workspace: Workspace) -> None:
    """Records those of the values that this process redacts. They stay, since transcripts outlive a run."""
    workspace.screen.learn()
    marks = sorted((value[:2], len(value), _hash(value)) for value in workspace.store.redact.values)
    text = json.dumps(marks)
    if marks and not (path := _folder(workspace) / _hash(text)).exists():
        write_atomically(path, text.encode())


def marked_values(workspace: Workspace, text: str) -> Iterator[str]:
    """The credentials of this clone's runs that the text has."""
    folder = _folder(workspace)
    files = (folder / name for name in names_in(folder) if not name.startswith("."))
    hashes: dict[tuple[str, int], set[str]] = {}
    for start, length, digest in (mark for file in files for mark in json.loads(file.read_bytes())):
        hashes.setdefault((start, length), set()).add(digest)
    for (start, length), digests in hashes.items():
        places = (found.start() for found in re.finditer(f"(?={re.escape(start)})", text))
        yield from (value for at in places if _hash(value := text[at : at + length]) in digests)


def _folder(workspace: Workspace) -> Path:
    return workspace.folder / "credential-marks"


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
