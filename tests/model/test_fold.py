"""One state from the same events, in whatever order they arrive."""

from hypothesis import given
from hypothesis import strategies as st

from gitstate.model import events as e
from gitstate.model.fold import Logged, Position, fold
from gitstate.model.values import Claim
from tests.model.samples import created, implemented, reviewed, specified, verified

PERSON = e.Claimed(Claim("a person"), "main", "base")
MERGED = e.Merged("c0ffee", "main")
EVENTS = st.sampled_from(
    [
        *(
            created(),
            specified(),
            implemented("verification", "agent_review"),
            verified(True),
            verified(False),
        ),
        *(
            reviewed("agent", True),
            reviewed("agent", False),
            PERSON,
            e.Released(),
            e.AttemptFailed("crashed"),
        ),
        *(e.Edited(title="One"), e.Edited(title="Two"), e.Escalated("here", "stuck"), e.Unblocked("go on")),
        *(MERGED, e.Abandoned("unwanted"), e.Deleted(), e.Reopened("tip"), None),
    ]
)
POSITIONS = st.builds(Position, st.integers(2, 6), st.sampled_from("abc"), st.integers(0, 1))


@st.composite
def histories(draw, keys=("", "", "", "stranger")):
    start = Logged(Position(1, "a", 0), created("implement"), draw(st.sampled_from(keys)))
    later = st.builds(Logged, POSITIONS, EVENTS, st.sampled_from(keys))
    return [start, *draw(st.lists(later, max_size=15, unique_by=lambda logged: logged.position))]


def in_order(*events):
    """Each is an event, or an event and the unknown key that signed it."""
    pairs = (event if isinstance(event, tuple) else (event, "") for event in events)
    task, statuses = fold(Logged(Position(clock, "c", 0), *pair) for clock, pair in enumerate(pairs))
    return task, list(statuses.values())


@given(histories().flatmap(lambda history: st.tuples(st.just(history), st.permutations(history))))
def test_the_order_of_arrival_does_not_matter(orders):
    assert fold(orders[0]) == fold(orders[1])


@given(histories())
def test_a_strangers_events_change_nothing_about_our_task(history):
    ours = [Logged(history[0].position, history[0].event), *history[1:]]

    assert fold(ours)[0] == fold(logged for logged in ours if not logged.unknown_key)[0]


@given(st.lists(EVENTS.filter(lambda event: not isinstance(event, e.Reopened | e.Deleted))))
def test_nothing_but_reopen_uncompletes_a_task(events):
    assert in_order(created(), MERGED, *events)[0].state == "completed"


def test_an_event_that_a_concurrent_one_made_invalid_is_kept_as_superseded():
    task, statuses = in_order(created(), e.Abandoned("unwanted"), specified())

    assert (task.state, statuses) == ("abandoned", ["applied", "applied", "superseded"])


def test_concurrent_edits_of_different_fields_both_hold():
    definition = in_order(created(), e.Edited(title="New"), e.Edited(priority="P1"))[0].definition

    assert (definition.title, definition.priority) == ("New", "P1")


def test_a_strangers_task_waits_until_a_person_claims_it():
    theirs = created("implement"), "stranger"
    runner = e.Claimed(Claim("a run", by_runner=True), "main", "base")

    assert in_order(theirs, (PERSON, "stranger"), runner)[0].untrusted == "stranger"
    task, statuses = in_order(theirs, PERSON, (e.Edited(title="Changed"), "stranger"))
    assert (task.untrusted, task.definition.title, statuses[-1]) == ("", "A task", "pending")
