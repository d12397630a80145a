"""Reading a change for what it does to the tests. This only suspects; running the check decides."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from posixpath import basename

from gitstate.evidence.edits import Edit, Files, Reader, code_lines
from gitstate.evidence.harness import alterations
from gitstate.evidence.names import belongs_to_tests, is_test_file, may_hold_tests
from gitstate.evidence.restoring import lost_rows, restore, restore_inline
from gitstate.evidence.subjects import removed_subjects
from gitstate.evidence.tests import (
    FOCUS,
    WEAKENED,
    Comparison,
    Fate,
    Test,
    between_tests,
    compare,
    fate,
    skips,
)

_LOCK = re.compile(r".*[.-]lock(\.json|\.yaml)?|go\.sum|requirements.*\.txt")
_DEPENDENCIES = re.compile(rf"{_LOCK.pattern}|package\.json|pyproject\.toml|Cargo\.toml|go\.mod|Gemfile")
_WORDS: dict[Fate, str] = {
    "removed": "removes {}",
    "skipped": "skips {}",
    "cut": "takes assertions or cases out of {}",
    "changed": "changes what {} does or expects",
    "moved": "moves or renames {}",
    "obsolete": "removes {}, or part of it, along with what it tested",
}


@dataclass
class Survey:
    """What one change does to the tests, and the trials that would tell whether it matters."""

    suspicions: list[str] = field(default_factory=list)
    """What may be the only reason that the check passes."""
    remarks: list[str] = field(default_factory=list)
    """What only a reader can judge."""
    trials: list[Files] = field(default_factory=list)
    """Ways to put the target's version of the suspected parts back. If one passes, nothing hung on them."""
    has_new_tests: bool = False
    """Whether it adds to files that hold nothing but tests."""


def survey(paths: Sequence[str], read_old: Reader, read_new: Reader, command: str) -> Survey:
    """Looks at what a change does to the tests and to the check.

    `paths` are the changed files, and `command` is the verify command.
    """
    edits = [Edit(path, read_old, read_new) for path in paths]
    found, altered = Survey(), list(alterations(edits, command, read_old))
    found.suspicions += [f"{item.path}: {item.what}" for item in altered]
    whole: Files = {item.path: item.restored for item in altered}
    for edit in edits:
        if is_test_file(edit.path) and edit.is_huge and edit.old is not None:
            found.suspicions.append(f"{edit.path}: changes tests in a file that is too large to compare")
            whole[edit.path] = edit.old
    in_part = dict(whole)
    holders = [edit for edit in edits if may_hold_tests(edit.path) and not edit.is_huge]
    if holders:
        comparison, subjects = compare(holders), removed_subjects(edits)
        for edit in holders:
            if (restored := _examine(edit, comparison, subjects, found)) is not None:
                in_part[edit.path] = restored
                whole[edit.path] = edit.old if is_test_file(edit.path) else restored
    found.remarks += [
        f"{edit.path}: changes a helper or data of the tests"
        for edit in edits
        if belongs_to_tests(edit.path) and not is_test_file(edit.path) and _lost_lines(edit)
    ]
    # The target's whole file is sure to be sound, but it also undoes what the change had a right to edit.
    if found.suspicions:
        is_same = all((whole[path] or "").split() == (in_part[path] or "").split() for path in whole)
        found.trials = [whole] if is_same else [whole, in_part]
    # A new version of a tool may need other settings. Then only the target's tools can read the target's.
    tools = {x.path: x.old for x in edits if altered and _DEPENDENCIES.fullmatch(basename(x.path))}
    if any(_LOCK.fullmatch(basename(path)) for path in tools):
        found.trials.append(in_part | tools)
    return found


def _examine(edit: Edit, comparison: Comparison, subjects: frozenset[str], found: Survey) -> str | None:
    """Adds to `found`. Returns the file with the suspected parts put back, if it has any."""
    path, old, new = edit.path, comparison.old[edit.path], comparison.new[edit.path]
    fates = {test: fate(test, comparison, subjects) for test in comparison.successors if test.path == path}
    weakened = [test for test, what in fates.items() if what in WEAKENED]
    added = [test for test in comparison.added if test.path == path]
    suspicions = [_describe(test, fates[test]) for test in weakened]
    found.remarks += [_describe(test, x) for test, x in fates.items() if x != "kept" and x not in WEAKENED]
    found.remarks += [f"{path}: adds {test.name}, which may be skipped" for test in added if skips(test.text)]
    if is_test_file(path):
        before, after = between_tests(old), between_tests(new)
        is_focused = len(FOCUS.findall(edit.new or "")) > len(FOCUS.findall(edit.old or ""))
        if is_focused or (fates and skips(after) > skips(before)):
            suspicions.append(f"{path}: skips tests")
        if lost_rows(old, new, subjects):
            suspicions.append(f"{path}: takes cases out of a table")
        elif new and not suspicions and not set(code_lines(before)) <= set(code_lines(after)):
            found.remarks.append(f"{path}: changes what its tests share")
        has_grown = set(code_lines(edit.old)) < set(code_lines(edit.new))
        found.has_new_tests |= bool(added) or has_grown
    found.suspicions += suspicions
    put_back = restore if is_test_file(path) else restore_inline
    return put_back(old, new, {test.place for test in weakened}, subjects) if suspicions else None


def _describe(test: Test, what: Fate) -> str:
    name = "this test" if test.path.endswith(test.name) else test.name[:120]
    return f"{test.path}: {_WORDS[what].format(name)}"


def _lost_lines(edit: Edit) -> bool:
    return not set((edit.old or "").splitlines()) <= set((edit.new or "").splitlines())
