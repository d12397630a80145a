"""The parts of a failed command's output that a fixer needs."""

import re

_NAMES_AN_ERROR = re.compile(
    r"(?i:\b(?:errors?|fail(?:s|ed|ures?)?|fatal|panic(?:ked)?|traceback|not ok|segmentation fault)\b)"
    r"|\w(?:Error|Exception)\b|^E {2,}|^\s*[✗✕✖●]"
)
_IS_GOOD_NEWS = re.compile(
    r"^\s*(?:ok\b|PASS\b|--- PASS|[✓✔])|\b(?:PASSED|\.\.\. ok)\b|\b0 (?:errors|failed)\b"
)
# Indentation stays, and so do the gaps that line a caret or an assertion up with its source.
_PADDING = re.compile(r"(?<=\S) {40,}")
_BEFORE, _AFTER = 2, 8
_LONGEST_LINE = 500
_GAP = "[...]"


def excerpt(output: str, limit: int) -> str:
    """The first lines that name errors, with those around them, and the end. About `limit` characters."""
    if len(output) <= limit:
        return output
    lines = [_cut(line) for line in output.split("\n")]
    kept: set[int] = set()
    room = limit
    for number, line in enumerate(lines):
        if room <= limit // 3:  # The rest is for the end, where tools sum up.
            break
        if _NAMES_AN_ERROR.search(line) and not _IS_GOOD_NEWS.search(line):
            around = range(max(number - _BEFORE, 0), min(number + _AFTER + 1, len(lines)))
            for near in (number, *around):
                if near not in kept and room > limit // 3:
                    kept.add(near)
                    room -= len(lines[near]) + 1
            room -= len(_GAP) + 1
    if kept:
        room = min(room, limit // 3)
    for number in reversed(range(len(lines))):
        if number not in kept:
            room -= len(lines[number]) + 1
            if room < 0:
                break
            kept.add(number)
    shown = []
    for number in sorted(kept):
        if number and number - 1 not in kept:
            shown.append(_GAP)
        shown.append(lines[number])
    return "\n".join(shown)


def _cut(line: str) -> str:
    line, half = _PADDING.sub("  ", line.rstrip()), _LONGEST_LINE // 2
    return line if len(line) <= _LONGEST_LINE else f"{line[:half]}{_GAP}{line[-half:]}"
