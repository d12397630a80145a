"""Reads the bytes of a queue file."""

import re

from msgspec.structs import replace

from gitstate.sources.tasksmd.entries import Entry, Problem, QueueFile
from gitstate.sources.tasksmd.outline import Outline, TooManyPolicies

MAX_MIB = 16
MAX_LINES = 500_000
_NOT_UTF8 = "the file is not UTF-8 text (it may be UTF-16 or a Windows code page); save it as UTF-8"
_NUL = "the file has NUL bytes, as UTF-16 does; remove them, or save it as UTF-8"
_SHORTEN = "split it or remove finished items"
CONFLICT = "the file has merge conflict markers; resolve the conflict"
_CONFLICT_EDGE = re.compile(r"(?m)^(?:<{7}|>{7})(?: |$)")
_CONFLICT_LINE = re.compile(r"(?m)^([<|=>])\1{6}(?: .*)?$")
_FRONT_MATTER = re.compile(r"---\n(?:[\w-]+:.*\n(?:[ \t]++(?!.*\[ \])\S.*\n)*)+---$", re.MULTILINE)
_KEPT = 5
_recent: list[tuple[bytes, QueueFile]] = []


def parse(data: bytes) -> QueueFile:
    """Parses a queue file. Never raises: whatever cannot be read becomes a problem."""
    file = next((file for known, file in _recent if known == data), None)
    return remember(data, file or _parse(data))


def remember(data: bytes, file: QueueFile) -> QueueFile:
    """Notes what `parse` makes of these bytes. A run meets each version of a file many times."""
    _recent[:] = [(data, file), *(pair for pair in _recent if pair[1] is not file)][:_KEPT]
    return file


def decode(data: bytes) -> str | Problem:
    """The text, with its line ends made alike, or why it cannot be read."""
    if len(data) > MAX_MIB * 2**20:
        return Problem(1, f"the file is larger than {MAX_MIB} MiB; {_SHORTEN}", True)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        return Problem(error.object.count(b"\n", 0, error.start) + 1, _NOT_UTF8, True)
    if "\0" in text:
        return Problem(text.count("\n", 0, text.index("\0")) + 1, _NUL, True)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > MAX_LINES:
        return Problem(1, f"the file has more than {MAX_LINES:,} lines; {_SHORTEN}", True)
    return text


def conflict_line(text: str) -> int:
    """The line of the first conflict marker, or 0."""
    conflict = _CONFLICT_EDGE.search(text) if "<<<<<<<" in text or ">>>>>>>" in text else None
    return text.count("\n", 0, conflict.start()) + 1 if conflict else 0


def _parse(data: bytes) -> QueueFile:
    text = decode(data)
    if isinstance(text, Problem):
        return QueueFile((), (text,), False)

    # Lines that are not Markdown are emptied rather than dropped, which keeps the line numbers.
    if front_matter := _FRONT_MATTER.match(text):
        text = "\n" * front_matter[0].count("\n") + text[front_matter.end() :]
    conflict = conflict_line(text)
    try:
        outline = Outline(_CONFLICT_LINE.sub("", text) if conflict else text)
    except TooManyPolicies as excess:
        return QueueFile((), (Problem(1, str(excess), True),), False)

    entries = outline.entries
    problems = outline.problems + _shared_ids(entries)
    if conflict:
        problems.append(Problem(conflict, CONFLICT, True))
        entries = [replace(entry, hold=CONFLICT) if entry.status == "open" else entry for entry in entries]
    return QueueFile(
        tuple(entries), condense(problems), not conflict, outline.sections, outline.unclosed_line
    )


def _shared_ids(entries: list[Entry]) -> list[Problem]:
    first_lines: dict[str, int] = {}
    return [
        Problem(entry.line, f"the id {entry.id} is also used on line {first}; give each task its own", False)
        for entry in entries
        if entry.id
        and entry.status != "done"
        and (first := first_lines.setdefault(entry.id, entry.line)) != entry.line
    ]


def condense(problems: list[Problem]) -> tuple[Problem, ...]:
    """Reports each kind once: a file in a foreign style has the same fault on hundreds of lines."""
    lines: dict[tuple[str, bool], list[int]] = {}
    for problem in sorted(problems, key=lambda problem: problem.line):
        lines.setdefault((problem.message, problem.fatal), []).append(problem.line)
    return tuple(
        Problem(first, message + _also_on(rest), fatal) for (message, fatal), (first, *rest) in lines.items()
    )


def _also_on(lines: list[int]) -> str:
    if not lines:
        return ""
    more = f" and {len(lines) - 5} more" if len(lines) > 5 else ""
    return f" (also on line{'s' if len(lines) > 1 else ''} {', '.join(map(str, lines[:5]))}{more})"
