"""Reading a queue file in the format that its name tells."""

from gitstate.sources.specs.spec_file import read_spec
from gitstate.sources.tasksmd.entries import QueueFile
from gitstate.sources.tasksmd.parse import parse
from gitstate.store.board import is_spec


def read_queue(path: str, data: bytes | None) -> QueueFile:
    return read_spec(path, data or b"").queue if is_spec(path) else parse(data or b"")
