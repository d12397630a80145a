"""Putting the target's version of some tests back into a file, and keeping the change's other edits."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from difflib import SequenceMatcher

from gitstate.evidence.edits import code_lines
from gitstate.evidence.outline import Part
from gitstate.evidence.subjects import terms
from gitstate.evidence.tests import FOCUS, are_rows, between_tests, skips


def lost_rows(old: Sequence[Part], new: Sequence[Part], subjects: frozenset[str]) -> bool:
    """Whether the tables of cases that stand outside any test have lost rows, and gained none."""
    before, after = (Counter(x.strip() for x in code_lines(between_tests(side))) for side in (old, new))
    if are_rows(list(after - before)) or not before - after:
        return False
    gaps = (
        code_lines(between_tests([old[x] for x in lost]))
        for _, lost, gained in _hunks(old, new)
        if not gained
    )
    return any(_is_table(lines) and subjects.isdisjoint(terms("\n".join(lines))) for lines in gaps)


def restore_inline(
    old: Sequence[Part], new: Sequence[Part], places: Collection[int], subjects: frozenset[str]
) -> str:
    """Does what `restore` does, for a Rust file, whose code above its tests stays as the change has it."""
    start, new_start = (
        next((x for x, part in enumerate(side) if part.name or "#[cfg(test)]" in part.text), len(side))
        for side in (old, new)
    )
    code = "".join(part.text for part in new[:new_start])
    return code + restore(old[start:], new[new_start:], {x - start for x in places}, subjects)


def restore(
    old: Sequence[Part], new: Sequence[Part], places: Collection[int], subjects: frozenset[str]
) -> str:
    """`new` without its added skips, and with its lost rows and the tests at these places of `old`."""
    needed = terms("".join(old[x].text for x in places)) - terms("".join(x.text for x in new)) - subjects
    needed = {word for word in needed if not word.isdigit()}
    has_lost_rows = lost_rows(old, new, subjects)
    parts: list[Part] = []
    for is_equal, before, after in _hunks(old, new):
        theirs, ours = [old[x] for x in before], [new[x] for x in after]
        if is_equal:
            parts += [old[x] if x in places else new[y] for x, y in zip(before, after, strict=True)]
            continue
        lines = between_tests(theirs)
        is_skipping = skips(between_tests(ours)) > skips(lines) or any(FOCUS.search(x.text) for x in ours)
        is_lost = not ours and (
            (has_lost_rows and _is_table(code_lines(lines))) or any(x in places for x in before)
        )
        wants_lines = is_skipping or (
            (is_lost or not needed.isdisjoint(terms(lines))) and subjects.isdisjoint(terms(lines))
        )
        # A line that only lost names, as an import does, gives way to the target's.
        if not (is_skipping or (wants_lines and terms("".join(x.text for x in ours)) <= terms(lines))):
            parts += ours
        parts += [old[x] for x in before if x in places or (wants_lines and not old[x].name)]
    return "".join(part.text if part.text.endswith("\n") else f"{part.text}\n" for part in parts)


def _is_table(lines: Sequence[str]) -> bool:
    return are_rows(lines) and lines[-1].endswith(",")


def _hunks(old: Sequence[Part], new: Sequence[Part]) -> Iterator[tuple[bool, range, range]]:
    """Runs of parts, as places on each side, and whether they correspond. Tests correspond by name."""
    left, right = ([part.name or part.text for part in side] for side in (old, new))
    for kind, start, end, new_start, new_end in SequenceMatcher(None, left, right).get_opcodes():
        yield kind == "equal", range(start, end), range(new_start, new_end)
