"""Removing an entry from the middle of a long list without parsing the file again."""

from msgspec.structs import replace

from gitstate.sources.tasksmd.entries import Entry, QueueFile
from gitstate.sources.tasksmd.parse import parse, remember
from gitstate.sources.tasksmd.scan import CHUNK_BOUNDARY


def remove_before_sibling(data: bytes, entry: Entry) -> bytes | None:
    """What `finish` gives, or None unless the entry is simply one of a row of open entries.

    It and the next both start a chunk of the scanner, so no other part of the file can read differently.
    """
    queue = parse(data)
    entries = queue.entries
    at = next((at for at, other in enumerate(entries) if other.line == entry.line), len(entries))
    if queue.problems or queue.unclosed_line or entry.line == 1 or entries[at : at + 1] != (entry,):
        return None
    if at + 1 == len(entries) or "done" in [other.status for other in entries]:
        return None
    if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):
        return None
    following = entries[at + 1]
    *lines, rest = data.split(b"\n", following.line - 1)
    above, gap = lines[: entry.line - 1], lines[entry.last_line :]
    if any(line not in (b"", b"\r") for line in gap) or above[-1] != above[-1].lstrip(b"\xef\xbb\xbf"):
        return None
    if not all(CHUNK_BOUNDARY.match(f"\n{x.block}") for x in (entry, following)):
        return None
    if not above[-1].decode().strip(" \t\xa0\r"):
        gap = gap[1:]  # Two blank lines would meet.
    fewer = len(lines) - len(above) - len(gap)
    moved = [replace(x, line=x.line - fewer) for x in entries[at + 1 :]]
    sections = tuple(replace(x, line=x.line - fewer) if x.line > entry.line else x for x in queue.sections)
    removed = b"\n".join((*above, *gap, rest))
    remember(removed, QueueFile((*entries[:at], *moved), (), True, sections))
    return removed
