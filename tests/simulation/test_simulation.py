from collections import Counter

import pytest

from tests.simulation.judge import Violation
from tests.simulation.planted import FAULTS
from tests.simulation.world import World

SCHEDULES = 2000
SITUATIONS = (
    "completed",
    "a task was taken over",
    "a task came back from the train",
    "a conflict was resolved",
    "a dependant started on unlanded work",
    "a dependant landed in its blocker's batch",
    "a task was mended on top of its rival",
    "'reject' hit a blocker under its dependant",
    "'abandon' hit a blocker under its dependant",
    "'reword' hit a blocker under its dependant",
    "a machine waited its turn",
    "waits: entry_clash",
    "waits: pull_request",
    "waits: ready_to_land",
)


def test_no_schedule_breaks_an_invariant():
    reached = Counter()
    for seed in range(SCHEDULES):
        try:
            World(seed, reached).play()
        except Exception as error:
            error.add_note(f"For the trace: python -m tests.simulation 1 {seed}")
            raise
    assert [situation for situation in SITUATIONS if not reached[situation]] == []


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
