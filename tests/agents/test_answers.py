import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gitstate.agents.answers import (
    AnswerFinding,
    FollowUp,
    Proposal,
    ReviewAnswer,
    WorkAnswer,
    read_review,
    read_work_answer,
    structured,
)
from gitstate.model.handover import Lesson, Reply


def fenced(value, **options):
    return f"```json\n{json.dumps(value, **options)}\n```\n"


EXAMPLE = {"verdict": "approve", "summary": "one sentence", "findings": []}
PROMPT = f"Answer like this:\n{fenced(EXAMPLE)}"


@pytest.mark.parametrize(
    ("answer", "value"),
    [
        (' {"a": 1}\n', {"a": 1}),
        (f"First\n{fenced(1)}then\n{fenced(2)}Done.", 2),
        (fenced({"a": "```json\n```"}, indent=1), {"a": "```json\n```"}),
        ('Here: ```JSON\r\n  {"a": 1}```\r\n', {"a": 1}),
        ('````json\n{"a": 1}\n````\n```sh\nmake\n```', {"a": 1}),
        (fenced(1) + PROMPT, 1),
        ("", None),
        ('I would say {"a": 1}', None),
        (fenced(1) + '```json\n{"a": \n```', None),
        (fenced(1) + '```json\n{"a": ', None),
        (PROMPT, None),
        (fenced(EXAMPLE, indent=4, sort_keys=True), None),
        (json.dumps(EXAMPLE), None),
        pytest.param("[" * 100_000, None, id="deep"),
        ('"\ud800"', None),
    ],
)
def test_structured(answer, value):
    assert structured(answer, PROMPT) == value


def test_a_work_answer_is_lenient():
    answer = fenced(
        {"commit": {"type": "fix", "scope": None, "summary": " mend\0 it ", "extra": 1}, "blocked": 0}
    )

    assert read_work_answer(answer, PROMPT) == WorkAnswer(Proposal(type="fix", summary="mend it"))
    assert read_work_answer('{"blocked": "no key"}', PROMPT) == WorkAnswer(blocked="no key")
    assert read_work_answer('{"no_change": "done", "commit": {}}', PROMPT) == WorkAnswer(no_change="done")
    assert read_work_answer(f"{PROMPT}\nDone.", PROMPT) == WorkAnswer(prose="Done.")


def test_a_bad_optional_field_spoils_no_other():
    given = {
        "summary": ["not text"],
        "blocked": "None.",
        "concerns": "just one",
        "replies": [{"finding": "#2", "text": "wrong"}, {"finding": 1}, "in general", 7],
        "lessons": [{"text": "no file"}, {"text": "t", "file": "f"}, None],
        "follow_ups": {"title": "More", "details": 3},
    }

    assert read_work_answer(json.dumps(given), PROMPT) == WorkAnswer(
        concerns=("just one",),
        replies=(Reply("wrong", "2"), Reply("in general")),
        lessons=(Lesson("t", "f"),),
        follow_ups=(FollowUp("More"),),
    )


def test_a_review():
    findings = [{"file": "a.py", "line": "12-14", "message": "off by one"}, {"line": 0, "message": "b"}, "c"]
    answer = fenced({"verdict": "Changes_Requested", "summary": "s", "findings": findings})
    expected = AnswerFinding("a.py", 12, "off by one"), AnswerFinding(message="b"), AnswerFinding(message="c")

    assert read_review(answer, PROMPT) == ReviewAnswer("changes_requested", "s", expected)
    assert read_review('{"verdict": "approve"}', PROMPT) == ReviewAnswer("approve")


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "I approve.",
        PROMPT,
        '"approve"',
        '{"verdict": "approve | changes_requested"}',
        '{"verdict": "approve", "findings": "it is broken"}',
        '{"verdict": "approve", "findings": [{"problem": "it is broken"}]}',
    ],
)
def test_an_unreadable_review_approves_nothing(answer):
    assert read_review(answer, PROMPT) is None


KEYS = st.sampled_from(
    ["verdict", "findings", "commit", "summary", "blocked", "line", "message", "replies", "text", "finding"]
)
VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text() | st.just("approve"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
)


@given(VALUES)
def test_any_json_is_read_without_raising(value):
    review = read_review(fenced(value), PROMPT)

    assert isinstance(read_work_answer(fenced(value), PROMPT).blocked, str)
    assert review is None or review.verdict == value["verdict"]
