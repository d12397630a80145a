"""Cutting a file into its tests and the lines between them. Indentation decides, so any language will do."""

import re
from posixpath import basename
from typing import NamedTuple

from gitstate.evidence.edits import indent
from gitstate.evidence.names import is_named_as_test

_MARK = re.compile(r"\s*(@(?!test\s+[\"'])\w|#\[|\[[A-Z]\w*[(\]])")
_TEST_MARK = re.compile(r"(?m)^\s*(@(\w*Test|test)\b|#\[(\w+::)?(rs)?test\b|\[(Fact|Theory|Test\w*)\b)")
_CALLED = re.compile(r"(\w+|`[^`]+`)\s*[(<]")
_TITLE = re.compile(r"""\s*\(?\s*(["'`])(.+?)\1""")
_TITLED = re.compile(
    r"""\s*(?:[xf]?it|x?test|specify|scenario|@test|TEST_CASE|Deno\.test)(?:\.\w+)*(?=\(|\s+["'])"""
)
_NAMED = re.compile(
    r"\s*(?:(?:async|public|static) )*(?:def|function|func|sub) (?:\([^)]*\) )?((?:[Tt]est|Example|Fuzz)\w*)"
    r"|\s*(test\w*)\(\) *\{|TEST(?:_[FP])?\((\w+, *\w+)\)"
)
_CLOSER = re.compile(r"\s*([)\]}{]|end\b)")
_LONG_QUOTE = re.compile(r"\"\"\"|'''|`")


class Part(NamedTuple):
    """A test with its decorators, or one line that belongs to no test and so has no name."""

    name: str
    text: str


def outline(path: str, text: str | None) -> list[Part]:
    """Cuts a file into its tests and the text between them.

    A test file in which no test can be made out, such as a shell script, is one test.
    """
    if text is None:
        return []
    lines, parts, start = text.splitlines(keepends=True), [], 0
    while start < len(lines):
        name, end = _test_at(lines, start)
        parts.append(Part(name, "".join(lines[start:end])))
        start = end
    is_one_test = (is_named_as_test(path) and not path.endswith(".go")) or path.endswith((".sh", ".t"))
    if is_one_test and not any(part.name for part in parts):
        return [Part(basename(path), text)]
    return parts


def _test_at(lines: list[str], start: int) -> tuple[str, int]:
    """The name of the test that starts on this line, if one does, and where the part ends."""
    head = start
    while head < len(lines) and _MARK.match(lines[head]) and not _is_marked_inline(lines[head]):
        head = _end_of_block(lines, head)
    if head == len(lines):
        return "", start + 1
    line, name = lines[head], ""
    if named := _NAMED.match(line):
        name = named[named.lastindex or 0]
    elif call := _TITLED.match(line):
        title = _TITLE.match("".join(lines[head : head + 2]), call.end())
        name = title[2] if title and "${" not in title[2] else "a test with a computed name"
    elif _TEST_MARK.search("".join(lines[start : head + 1])) and (called := _CALLED.search(line)):
        name = called[1]
    return (name, _end_of_block(lines, head)) if name else ("", start + 1)


def _is_marked_inline(line: str) -> bool:
    return bool(_TEST_MARK.match(line)) and line.rstrip().endswith(("{", "}"))


def _end_of_block(lines: list[str], head: int) -> int:
    end, depth, quote = head + 1, indent(lines[head]), _open_quote(lines[head], "")
    for number in range(head + 1, len(lines)):
        line = lines[number]
        if line.strip():
            is_closer = indent(line) == depth and _CLOSER.match(line)
            if not (quote or indent(line) > depth or is_closer):
                break
            end, quote = number + 1, _open_quote(line, quote)
    # A quote that never closes was not one.
    return head + 1 if quote else end


def _open_quote(line: str, quote: str) -> str:
    """The quote of a string that goes on after this line. Its lines may have any indentation."""
    for found in _LONG_QUOTE.findall(line):
        if not quote and line.count(found) % 2:
            quote = found
        elif found == quote:
            quote = ""
    return quote
