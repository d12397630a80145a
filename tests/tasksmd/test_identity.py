"""Which block is which task after an edit."""

import pytest

from gitstate.sources.tasksmd.identity import candidate, match, read_blocks
from gitstate.sources.tasksmd.parse import parse

BODY = "  - **Details**: it drops the last line\n"


def blocks(text, path="TASKS.md"):
    return [block for _, block in read_blocks(path, parse(text.encode()))]


def origins(before, after, path="TASKS.md"):
    """For each block of `after`, the number of the block of `before` that it is, or None."""
    found = blocks(after, path)
    matched = match(found, dict(enumerate(blocks(before))))
    return [matched.get(number) for number in range(len(found))]


CASES = {
    "reordered": ("- [ ] One\n- [ ] Two\n", "- [ ] Two\n- [ ] One\n", [1, 0]),
    "moved under a heading": ("- [ ] One\n", "## P0\n- [ ] New\n- [ ] One\n", [None, 0]),
    "line endings changed": (f"- [ ] One\n{BODY}", f"- [ ] One\n{BODY}".replace("\n", "\r\n"), [0]),
    "claimed": ("- [ ] One\n", "- [ ] One (@alice)\n", [0]),
    "details added": ("- [ ] One\n", f"- [ ] One\n{BODY}", [0]),
    "retitled with an id": ("- [ ] One\n  - **ID**: a\n", "- [ ] New\n- [ ] Two\n  - **ID**: a\n", [None, 0]),
    "retitled with its body": (f"- [ ] One\n{BODY}", f"- [ ] New\n- [ ] Two\n{BODY}", [None, 0]),
    "reworded in place": ("- [ ] Fix the parser\n- [ ] Z\n", "- [ ] Fix the CSV parser\n- [ ] Z\n", [0, 1]),
    "replaced in place": ("- [ ] Fix the parser\n- [ ] Z\n", "- [ ] Paint a logo\n- [ ] Z\n", [None, 1]),
    "another id": ("- [ ] One\n  - **ID**: a\n", "- [ ] One\n  - **ID**: b\n", [0]),
    "a twin added": ("- [ ] One\n", "- [ ] One\n- [ ] One\n", [0, None]),
    "twins under headings": ("## A\n- [ ] One\n## B\n- [ ] One\n", "## A\n## B\n- [ ] One\n", [1]),
    "a shared body": (
        f"- [ ] One\n{BODY}- [ ] Two\n{BODY}",
        f"- [ ] Two\n{BODY}- [ ] New\n{BODY}",
        [1, None],
    ),
}


@pytest.mark.parametrize(("before", "after", "expected"), CASES.values(), ids=CASES)
def test_an_edit_keeps_or_changes_identity(before, after, expected):
    assert origins(before, after) == expected


def test_only_a_block_with_an_id_stays_the_same_task_in_another_file():
    text = "- [ ] One\n- [ ] Two\n  - **ID**: two\n"

    assert origins(text, text, "web/TASKS.md") == [None, 1]


def test_derived_ids_are_readable_and_differ_by_path_title_and_occurrence():
    names = [
        candidate(None, "TASKS.md", "Fix the café!", 1),
        candidate(None, "TASKS.md", "Fix the café!", 2),
        candidate(None, "TASKS.md", "Fix the cafe", 1),
        candidate(None, "web/TASKS.md", "Fix the café!", 1),
    ]

    ids, keys = zip(*names, strict=True)
    assert len(set(ids)) == len(set(keys)) == 4
    assert all(id.startswith("fix-the-cafe-") for id in ids)
