"""Reads the bytes of a queue file."""

import re
from functools import lru_cache

from msgspec.structs import replace

from gitstate.sources.tasksmd.entries import Entry, Problem, QueueFile
from gitstate.sources.tasksmd.outline import Outline, TooManyPolicies

MAX_MIB = 16
MAX_LINES = 500_000
_NOT_UTF8 = "the file is not UTF-8 text (it may be UTF-16 or a Windows code page); save it as UTF-8"
_NUL = "the file has NUL bytes, as UTF-16 does; remove them, or save it as UTF-8"
_CONFLICT = "the file has merge conflict markers; resolve the conflict"
_CONFLICT_EDGE = re.compile(r"(?m)^(?:<{7}|>{7})(?: |$)")
_CONFLICT_LINE = re.compile(r"(?m)^([<|=>])\1{6}(?: .*)?$")
_FRONT_MATTER = re.compile(r"---\n(?:[\w-]+:.*\n(?:[ \t]++(?!.*\[ \])\S.*\n)*)+---$", re.MULTILINE)


@lru_cache(maxsize=6)
def parse(data: bytes) -> QueueFile:
    """Parses a queue file. Never raises: whatever cannot be read becomes a problem."""
    if len(data) > MAX_MIB * 2**20:
        return _unreadable(1, f"the file is larger than {MAX_MIB} MiB; split it or remove finished items")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        return _unreadable(error.object.count(b"\n", 0, error.start) + 1, _NOT_UTF8)
    if "\0" in text:
        return _unreadable(text.count("\n", 0, text.index("\0")) + 1, _NUL)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > MAX_LINES:
        return _unreadable(
            1, f"the file has more than {MAX_LINES:,} lines; split it or remove finished items"
        )

    # Lines that are not Markdown are emptied rather than dropped, which keeps the line numbers.
    if front_matter := _FRONT_MATTER.match(text):
        text = "\n" * front_matter[0].count("\n") + text[front_matter.end() :]
    conflict = _CONFLICT_EDGE.search(text) if "<<<<<<<" in text or ">>>>>>>" in text else None
    try:
        outline = Outline(_CONFLICT_LINE.sub("", text) if conflict else text)
    except TooManyPolicies as excess:
        return _unreadable(1, str(excess))

    entries = outline.entries
    problems = outline.problems + _shared_ids(entries)
    if conflict:
        problems.append(Problem(text.count("\n", 0, conflict.start()) + 1, _CONFLICT, True))
        entries = [replace(entry, hold=_CONFLICT) if entry.status == "open" else entry for entry in entries]
    return QueueFile(
        tuple(entries), _condense(problems), not conflict, outline.sections, outline.unclosed_line
    )


def _unreadable(line: int, message: str) -> QueueFile:
    return QueueFile((), (Problem(line, message, True),), False)


def _shared_ids(entries: list[Entry]) -> list[Problem]:
    first_lines: dict[str, int] = {}
    return [
        Problem(entry.line, f"the id {entry.id} is also used on line {first}; give each task its own", False)
        for entry in entries
        if entry.id
        and entry.status != "done"
        and (first := first_lines.setdefault(entry.id, entry.line)) != entry.line
    ]


def _condense(problems: list[Problem]) -> tuple[Problem, ...]:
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
