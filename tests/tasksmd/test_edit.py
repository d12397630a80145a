import pytest

from gitstate.errors import GrindError
from gitstate.sources.tasksmd.edit import finish, insert
from gitstate.sources.tasksmd.parse import parse


def entries(text):
    return parse(text.encode()).entries


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("- [ ] a\n- [ ] Mow\n  - [x] sub\n- [ ] b", "- [ ] a\n- [ ] b"),
        ("- [ ] a\n\n- [ ] Mow\n\n  more\n\n- [ ] b\n", "- [ ] a\n\n- [ ] b\n"),
        ("## P1\n\n- [ ] Mow\n- [ ] b\n", "## P1\n\n- [ ] b\n"),
        ("## P1\n- [ ] Mow\n\n## P2\n", "## P1\n\n## P2\n"),
        ("## P1\n\n- [ ] Mow\n", "## P1\n"),
        ("<!-- a -->\n- [ ] Mow\n<!-- b -->\n", "<!-- a -->\n<!-- b -->\n"),
        ("\ufeff- [ ] Mow\r\n\r\n- [ ] b\r\n- [ ] c\n", "\ufeff- [ ] b\r\n- [ ] c\n"),
        ("- [x] a\r\n* [ ] Mow (@ann)\r\n  - [ ] sub", "- [x] a\r\n* [x] Mow (@ann)\r\n  - [ ] sub"),
        ("- [X] Mow\n", "- [X] Mow\n"),
        ("- [ ] a\n - [ ] Mow\n  - [ ] b\n", "- [ ] a\n - [x] Mow\n  - [ ] b\n"),
    ],
)
def test_finish(before, after):
    (mow,) = (entry for entry in entries(before) if entry.title == "Mow")
    assert finish(before.encode(), mow).decode() == after


def test_finish_takes_the_right_twin():
    text = "## P1\n- [ ] Mow\n## P2\n- [ ] Mow\n"
    assert finish(text.encode(), entries(text)[1]) == b"## P1\n- [ ] Mow\n## P2\n"


def test_finish_refuses_an_entry_of_another_version():
    with pytest.raises(GrindError, match="read the queue file again"):
        finish(b"- [ ] Rake\n", entries("- [ ] Mow\n")[0])


@pytest.mark.parametrize(
    ("source", "before", "after"),
    [
        ("# T\n## P1\n- [ ] n", "", "# T\n\n## P1\n\n- [ ] n\n"),
        ("## P1\n- [ ] n", "## P1\n- [ ] a\n\n## P2\n", "## P1\n- [ ] a\n- [ ] n\n\n## P2\n"),
        ("## P1\n- [ ] n", "## P1\n## P2\n", "## P1\n\n- [ ] n\n\n## P2\n"),
        ("- [ ] n", "- [ ] a\n\n- [ ] b\n\nFooter\n", "- [ ] a\n\n- [ ] b\n\n- [ ] n\n\nFooter\n"),
        ("- [ ] n\n  more", "\ufeff- [ ] a\r\n- [ ] b", "\ufeff- [ ] a\r\n- [ ] b\r\n- [ ] n\r\n  more\r\n"),
        ("# T\n## P1\n- [ ] n", "# U\n## P1: soon\n- [ ] a\n", "# U\n## P1: soon\n- [ ] a\n- [ ] n\n"),
        ("# T\n## P1\n- [ ] n", "## P0\n\n## P2\n", "## P0\n\n## P1\n\n- [ ] n\n\n## P2\n"),
        ("## P3\n- [ ] n", "## P0\n### A\n\n## Notes\n", "## P0\n### A\n\n## P3\n\n- [ ] n\n\n## Notes\n"),
        ("## P1\n### B\n- [ ] n", "## P1\n\n## P2\n", "## P1\n\n### B\n\n- [ ] n\n\n## P2\n"),
        ("## P1\n- [ ] n", "## P1\n- [ ] a\n### B\n", "## P1\n- [ ] a\n- [ ] n\n### B\n"),
        ("# T\n### Ideas\n- [ ] n", "# T\n## P1\n", "# T\n## P1\n\n## Ideas\n\n- [ ] n\n"),
        ("- [ ] n", "# T\n\n## P1\n", "# T\n\n- [ ] n\n\n## P1\n"),
        ("  - [ ] n\n    more", "- [ ] a\n", "- [ ] a\n\n- [ ] n\n  more\n"),
    ],
)
def test_insert(source, before, after):
    assert insert(before.encode(), entries(source)).decode() == after


def test_insert_refuses_to_write_into_an_open_fence():
    with pytest.raises(GrindError, match="close any open code fence"):
        insert(b"```\n", entries("- [ ] Mow"))


@pytest.mark.parametrize(
    ("data", "cause"), [(b"- [ ] Mow\n\xff", "UTF-8"), (b"- [ ] Mow\n<<<<<<< HEAD\n", "conflict")]
)
def test_uneditable_files_are_refused(data, cause):
    mow = entries("- [ ] Mow")
    with pytest.raises(GrindError, match=cause):
        finish(data, mow[0])
    with pytest.raises(GrindError, match=cause):
        insert(data, mow)
