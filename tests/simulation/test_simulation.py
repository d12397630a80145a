from collections import Counter

import pytest

from tests.simulation.judge import Violation
from tests.simulation.planted import FAULTS
from tests.simulation.world import World

SCHEDULES, PARTS = 2000, 4
SITUATIONS = (
    "completed",
    "a task was taken over",
    "a task came back from the train",
    "a conflict was resolved",
    "a dependant started on unlanded work",
    "'reject' hit a blocker under its dependant",
    "'abandon' hit a blocker under its dependant",
    "'reword' hit a blocker under its dependant",
    "a machine waited its turn",
    "waits: entry_clash",
    "waits: pull_request",
    "waits: ready_to_land",
)


@pytest.mark.parametrize("part", range(PARTS))
def test_no_schedule_breaks_an_invariant(part):
    reached = Counter()
    for seed in range(part, SCHEDULES, PARTS):
        try:
            World(seed, reached).play()
        except Exception as error:
            error.add_note(f"For the trace: python -m tests.simulation 1 {seed}")
            raise
    assert [situation for situation in SITUATIONS if not reached[situation]] == []


def test_a_gate_that_one_clone_logged_holds_when_another_starts_the_entry_without_it():
    reached = Counter()

    World(76420, reached).play()

    assert reached["waits: person"]


def test_settling_a_clash_does_not_overrule_an_edit_that_was_made_meanwhile():
    reached = Counter()

    World(85024, reached).play()

    assert reached["waits: entry_clash"]


def test_lifting_a_stop_does_not_lift_one_that_was_made_meanwhile():
    reached = Counter()

    World(93425, reached).play()

    assert reached["waits: stopped"]


def test_a_rejection_that_an_edit_overtakes_still_asks_for_a_person():
    reached = Counter()

    World(96850, reached).play()

    assert reached["waits: person"]


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_caught(name, monkeypatch):
    """A change to the rules changes what each seed does, so the search goes on from the remembered one."""
    fault = FAULTS[name]
    with monkeypatch.context() as planting:
        fault.plant(planting)
        seeds = range(fault.seed, fault.seed + 5000)
        seed = next((seed for seed in seeds if _broken_by(seed).startswith(fault.invariant)), None)
    assert seed is not None
    print(f"caught by seed {seed}")
    assert not _broken_by(seed)


def test_a_seed_gives_the_same_schedule_again():
    first, second = [], []
    World(7, trace=first).play()
    World(7, trace=second).play()
    assert first and first == second


def _broken_by(seed):
    try:
        World(seed).play()
    except Violation as violation:
        return violation.args[0]
    return ""
