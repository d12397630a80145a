"""Queue files are merged by block, never by text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gitstate.model.task import Task
from gitstate.sources.tasksmd.identity import read_blocks
from gitstate.sources.tasksmd.merge import carry_additions, follow, without_task
from gitstate.sources.tasksmd.parse import parse

PATH = "TASKS.md"


def file(*titles):
    return b"# Tasks\n\n" + "".join(f"- [ ] {title}\n" for title in titles).encode()


def task(data, number=0):
    _, (_, definition) = read_blocks(PATH, parse(data))[number]
    return Task(f"key{number}", f"id{number}", "implement", definition)


@pytest.mark.parametrize(
    ("side", "expected"),
    [
        (file("a", "b", "new"), file("a", "b", "new")),
        (file("new"), file("a", "b", "new")),
        (b"", file("a", "b")),
        (None, file("a", "b")),
        (file("a", "b") + b"  - **Details**: rewritten by the agent\n", file("a", "b")),
        (file("a", "b").replace(b"[ ]", b"[x]"), file("a", "b")),
    ],
    ids=["added", "added and dropped", "emptied", "deleted", "edited another", "ticked all"],
)
def test_of_an_agents_edits_only_added_tasks_are_kept(side, expected):
    base = file("a", "b")

    assert carry_additions(PATH, base, side, base, task(base)) == expected


def test_an_agents_addition_does_not_revive_what_landed_meanwhile_or_repeat_anothers():
    base = file("a", "b")

    merged = carry_additions(PATH, base, file("a", "b", "same", "own"), file("a", "same"), task(base))

    assert merged == file("a", "same", "own")


def test_one_of_several_twins_goes():
    assert without_task(PATH, file("a", "a", "b"), task(file("a", "a", "b"))) == file("a", "b")


def test_a_similar_open_task_is_not_taken_for_a_block_that_is_gone():
    mine, other = task(file("Fix the parser")), task(file("x", "Fix the parser tests"), 1)
    left = file("Fix the parser tests")

    assert without_task(PATH, left, mine, lambda: [other]) == left


def test_the_users_copy_follows_a_landing_and_keeps_their_edits():
    mine = b"My heading\n==\n\n- [ ] mine\n- [ ] a\n- [ ] b\n\nA remark, with no newline"

    assert follow(file("a", "b"), file("b"), mine) == mine.replace(b"- [ ] a\n", b"")


def test_what_the_user_deleted_stays_deleted():
    assert follow(file("a", "b", "c"), file("b", "c"), file("a", "c")) == file("c")
    assert follow(file("a", "b"), file("b"), None) is None


SOME = st.sets(st.sampled_from("abcd"))


@given(landed=SOME, dropped=SOME, added_there=st.sets(st.sampled_from("tu")), mine=st.permutations("abcdmn"))
def test_following_loses_and_repeats_no_task(landed, dropped, added_there, mine):
    mine = [title for title in mine if title not in dropped]
    theirs = [*(title for title in "abcd" if title not in landed), *sorted(added_there)]

    merged = [entry.title for entry in parse(follow(file(*"abcd"), file(*theirs), file(*mine))).entries]

    assert [title for title in merged if title not in added_there] == [t for t in mine if t not in landed]
    assert sorted(title for title in merged if title in added_there) == sorted(added_there)
