"""When review and rework go in circles."""

import pytest

from gitstate.model import events as e
from gitstate.model.values import Gate
from tests.model.samples import after, change, created, reviewed


def after_rejections(*reviews):
    task = after(created("implement"), e.Implemented(change("0"), {"agent_review": Gate(9)}))
    for round, findings in enumerate(reviews):
        revision = e.Revised(change(str(round)))
        task = after(revision, reviewed("agent", False, str(round), *findings, in_session=True), task=task)
    return task


@pytest.mark.parametrize(
    "reviews",
    [
        ([("leak", "a", 3)], [("leak", "a", 9)]),
        ([("Leak at line 3", "a")], [("leak  at line 40", "a")]),
        ([("leak", "a"), ("typo", "b")], [("typo", "b"), ("leak", "a"), ("leak", "a")]),
    ],
    ids=["shifted", "shifted in the text", "reordered"],
)
def test_the_same_findings_twice_stop_the_loop(reviews):
    assert "same findings" in after_rejections(*reviews).block.reason


def test_one_file_in_three_reviews_running_stops_the_loop():
    task = after_rejections([("one", "a")], [("two", "a"), ("x", "b")], [("three", "a")])

    assert task.block.reason == "a had findings in 3 reviews running"


@pytest.mark.parametrize(
    "reviews",
    [
        ([("one", "a")], [("two", "a")], [("three", "b")], [("four", "a")]),
        ([("leak", "a"), ("typo", "b")], [("leak", "a")]),
        ([("one",)], [("two",)], [("three",)]),
    ],
    ids=["a file comes back", "fewer findings", "no file named"],
)
def test_progress_goes_on(reviews):
    assert after_rejections(*reviews).state == "fix_automated_review_findings"
