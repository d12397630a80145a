"""What became of each test in the files that a change edits."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from gitstate.evidence.edits import WORD, Edit, code_lines
from gitstate.evidence.names import is_named_as_test
from gitstate.evidence.outline import Part, outline
from gitstate.evidence.subjects import module_name, terms

Fate = Literal["kept", "changed", "moved", "obsolete", "removed", "skipped", "cut"]
WEAKENED: tuple[Fate, ...] = ("removed", "skipped", "cut")

FOCUS = re.compile(r"\b(?:it|test|describe|context|suite)\.only\b|^\s*f(?:it|describe)\(", re.MULTILINE)
_SKIP = re.compile(
    r"\bmark\.(?:skip|xfail)|\b(?:pytest|unittest)\.(?:skip|xfail|importorskip|expectedFailure)|[Ss]kipTest\b"
    r"|@skip|__test__\s*=|\.(?:skip|skipIf|runIf|todo|fails|failing|fixme|Skip|Skipf|SkipNow)\b"
    r"|\bx(?:it|test|describe|context)\b|\b[Ss]kip\s*[:=]\s*(?:true|[\"'])|#\[(?:ignore|cfg\((?!test\)))"
    r"|@(?:Disabled|Ignore)|\[Ignore|GTEST_SKIP|DISABLED_|markTest(?:Skipped|Incomplete)|@tag :skip"
    r"|^\s*(?:skip|pending)\b(?!\s*=)|^\s*(?:return|exit 0);?\s*$|\|\|\s*(?:true|:)\s*$",
    re.MULTILINE,
)
_BUILD_TAG = re.compile(r"(?m)^//\s*(?:go:build|\+build) ")
_ASSERTION = re.compile(r"(?i)assert|expect|should|require\.|raises|\bt\.(error|fatal|is|equal|deep|ok)")
_IDLE = re.compile(r"(pass|return|true|exit 0|assert (True|1)|expect true toBe true|assert(True| ok)? true)?")
_PRINTING = re.compile(r"\s*(echo|printf?|puts|console\.log)\b[^|]*$")
_MOST_COMPARED = 200


class Test(NamedTuple):
    """One test on one side of a change."""

    path: str
    place: int
    """Its number among the parts of its file."""
    name: str
    text: str


@dataclass(frozen=True)
class Comparison:
    """The tests of the edited files, before and after."""

    old: dict[str, list[Part]]
    new: dict[str, list[Part]]
    successors: dict[Test, Test | None]
    """For each test that the target has."""
    added: list[Test]


def compare(edits: Sequence[Edit]) -> Comparison:
    old = {edit.path: outline(edit.path, edit.old) for edit in edits}
    new = {edit.path: outline(edit.path, edit.new) for edit in edits}
    successors: dict[Test, Test | None] = dict.fromkeys(_tests(old))
    unmatched = dict.fromkeys(_tests(new))

    def match(test: Test, candidates: Iterator[Test]) -> None:
        # A file that loses its name as a test is no longer run, so nothing has moved there.
        for other in candidates:
            if other in unmatched and is_named_as_test(other.path) >= is_named_as_test(test.path):
                successors[test] = other
                del unmatched[other]
                return

    keys: tuple[Callable[[Test], object], ...] = (
        lambda test: (test.path, test.text),
        lambda test: (test.path, test.name),
        lambda test: test.name,
        lambda test: tuple(_body(test)) or test,
    )
    for key in keys:
        by_key: dict[object, list[Test]] = {}
        for other in unmatched:
            by_key.setdefault(key(other), []).append(other)
        for test in [test for test, successor in successors.items() if successor is None]:
            match(test, iter(by_key.get(key(test), ())))
    for test in [test for test, successor in successors.items() if successor is None][:_MOST_COMPARED]:
        match(test, (other for other in list(unmatched)[:_MOST_COMPARED] if _is_renamed(test, other)))
    return Comparison(old, new, successors, list(unmatched))


def fate(test: Test, comparison: Comparison, subjects: frozenset[str]) -> Fate:
    """What the change has done to one of the target's tests.

    `subjects` is what the change removes from the code.
    """
    successor = comparison.successors[test]
    if successor is None:
        about = terms(test.text) | {module_name(test.path)}
        if not comparison.new[test.path]:
            about |= terms(between_tests(comparison.old[test.path]))
        return "removed" if subjects.isdisjoint(about) else "obsolete"
    if skips(successor.text) > skips(test.text):
        return "skipped"
    before, after = Counter(_statements(test.text)), Counter(_statements(successor.text))
    fewer, more = before - after, after - before
    lost = [line for line in code_lines(test.text) if _statement(line) in fewer]
    gained = [line for line in code_lines(successor.text) if _statement(line) in more]
    is_only_cut = all(map(_PRINTING.match, gained)) and (_is_script(test) or has_cases(lost))
    if lost and (is_only_cut or _drops_a_call(test, lost, successor)):
        return "cut" if subjects.isdisjoint(terms("\n".join(lost))) else "obsolete"
    is_reformatted = _statement(test.text.replace(test.name, successor.name, 1)) == _statement(successor.text)
    if lost and not is_reformatted:
        return "changed"
    return "kept" if (test.path, test.name) == (successor.path, successor.name) else "moved"


def skips(text: str) -> int:
    """How many marks it has that keep tests from running, or from failing."""
    code = "\n".join(code_lines(text))
    return len(_SKIP.findall(code)) + len(FOCUS.findall(code)) + len(_BUILD_TAG.findall(text))


def has_cases(lines: Sequence[str]) -> bool:
    """Whether they assert something, or are rows of a table."""
    return any(_ASSERTION.search(line) for line in lines) or are_rows(lines)


def are_rows(lines: Sequence[str]) -> bool:
    """Whether these lines look like rows in a table of test cases.

    A bare name is no row: it is more likely to be one of a list of imports.
    """
    return any(line.endswith(",") and not re.fullmatch(r"\s*[A-Za-z_]\w*,", line) for line in lines)


def between_tests(parts: Sequence[Part]) -> str:
    return "".join(part.text for part in parts if not part.name)


def _tests(outlines: dict[str, list[Part]]) -> Iterator[Test]:
    for path, parts in outlines.items():
        yield from (Test(path, place, *part) for place, part in enumerate(parts) if part.name)


def _is_script(test: Test) -> bool:
    """Any command in a shell script can fail it."""
    return test.path.endswith((".sh", ".bash", ".bats"))


def _drops_a_call(test: Test, lost: Sequence[str], successor: Test) -> bool:
    """In a file of bare assertions, one may go while others come. Then something is no longer called."""
    assertions = "\n".join(filter(_ASSERTION.search, lost))
    called = {name for name in re.findall(r"(\w+)\(", assertions) if not _ASSERTION.search(name)}
    return test.path.endswith(test.name) and not called <= terms(successor.text)


def _statement(line: str) -> str:
    """Without the punctuation that formatters differ about."""
    return " ".join(re.findall(r"\w+|[-+*/<>=!]+", line))


def _statements(text: str) -> list[str]:
    return [x for x in map(_statement, code_lines(text)) if not _IDLE.fullmatch(x)]


def _body(test: Test) -> list[str]:
    """Its statements after the line that names it."""
    return _statements(test.text.partition(test.name)[2].partition("\n")[2])


def _is_renamed(test: Test, other: Test) -> bool:
    """Short tests all look alike, so their names have to be alike too."""
    name, other_name = (re.sub(r"(?i)^test_?|^should ", "", x.name) for x in (test, other))
    if SequenceMatcher(None, name, other_name).ratio() < 0.6:
        return False
    return SequenceMatcher(None, WORD.findall(test.text), WORD.findall(other.text)).ratio() >= 0.6
