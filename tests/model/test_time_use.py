import pytest

from gitstate.model import events as e
from gitstate.model.time_use import RunTimes, advise, seconds_with_people
from gitstate.model.values import Definition


@pytest.mark.parametrize(
    ("spent", "jobs", "checks", "others", "setting"),
    [
        ({"sessions": 1900, "checks": 300}, 2, 2, {}, "--jobs 4"),
        ({"sessions": 1900, "checks": 300}, 2, 2, {"free_tasks": 1}, None),  # A chain.
        ({"sessions": 1900, "checks": 950}, 2, 1, {}, None),  # Neither alone would help.
        ({"sessions": 1500, "checks": 950}, 4, 1, {}, "--checks 2"),
        ({"sessions": 600, "checks": 380}, 1, 0, {}, "--checks 1"),
        ({"sessions": 900, "limits": 1000}, 2, 2, {}, "--fallback BACKEND"),
        ({"sessions": 900, "limits": 1000}, 2, 2, {"has_fallback": True}, None),
        ({"sessions": 900, "checks": 300}, 2, 2, {}, None),
        ({"sessions": 19}, 2, 2, {"seconds": 10}, None),
    ],
)
def test_a_setting_is_named_only_when_the_figures_point_to_it(spent, jobs, checks, others, setting):
    facts = {"seconds": 1000, "free_tasks": 20} | others
    advice = advise(RunTimes(started=0, spent=spent, session_slots=jobs, check_slots=checks, **facts))
    assert (advice and advice.setting) == setting


def test_a_wait_for_a_person_counts_until_the_answer_and_within_the_window():
    events = [
        e.Created("a", Definition("Do a"), "implement", task="a", at=100),
        e.Escalated("implement", "Which one?", task="a", at=200),
        e.Unblocked("This one.", 0, task="a", at=500),
        e.Escalated("implement", "And now?", task="a", at=900),
    ]
    assert seconds_with_people([events], 0, 1000) == 400
    assert seconds_with_people([events, events[:2]], 400, 950) == 150 + 550
