"""What the fold makes of events that two clones wrote unknown to each other."""

from msgspec.structs import replace

from gitstate.model import events as e
from gitstate.model.apply import apply
from gitstate.model.decide import Facts, Wait, decide
from gitstate.model.entry_edits import Sighting, edit, proposed_edits
from gitstate.model.fold import Logged, Position, fold
from gitstate.model.transaction import as_seen
from gitstate.model.values import Change, Claim, Gate, Review, Verification
from tests.simulation.entries import Entry, text_of


def text(request):
    return text_of(Entry("a", request=request))


def claimed(token):
    return e.Claimed(Claim("a run", True, token), "main", "base", {"verification": Gate(3)})


def change(id):
    return Change(id, id, "base", f"commit {id}")


CREATED = e.Created("a", text("first"), "implement", task="a")


def folded(*events):
    return fold(Logged(Position(clock, "", 0), x) for clock, x in enumerate((CREATED, *events)))[0]


def test_a_clash_outlasts_further_edits_until_both_sides_read_the_same():
    task = folded(edit(text("ours"), text("first")), edit(text("theirs"), text("first")))
    task = apply(task, edit(text("ours again"), text("ours")))
    task = apply(task, edit(text("theirs again"), text("theirs")))
    [clash] = task.clashes
    assert clash.kept.endswith("ours again") and clash.other.endswith("theirs again")
    assert not apply(task, edit(text("theirs again"), text("ours again"))).clashes
    assert not apply(task, edit(text("ours again"), text("theirs again"))).clashes


def test_a_fix_for_an_old_text_does_not_replace_the_work_for_the_new():
    *_, stale = as_seen(
        folded(), [claimed("y"), e.Implemented(change("old")), e.Revised(change("fixed"))], "y"
    )
    new = as_seen(
        folded(), [claimed("x"), edit(text("new"), text("first")), e.Implemented(change("new"))], "x"
    )
    assert folded(claimed("y"), *new, stale).change.id == "new"


def test_a_rejection_counts_when_another_clone_has_approved_and_rebased():
    gates = {"verification": Gate(3), "human_review": Gate(3)}
    task = folded(
        e.Implemented(change("work"), gates),
        e.Verified(Verification(True, "work")),
        e.Reviewed(Review("human", True, "one", change="work")),
        e.Revised(Change("work", "rebased", "tip", "commit")),
        e.Reviewed(Review("human", False, "another", change="work")),
    )
    assert task.state == "fix_human_review_findings"


def test_an_edit_that_sorts_before_an_announced_landing_does_not_hide_it():
    task = folded(
        e.Implemented(change("work")), edit(text("new"), text("first")), e.LandingAnnounced("c", "x")
    )
    assert decide(Facts(task, clone="y")) == Wait("landing_elsewhere", "c")


def test_a_hold_that_was_lifted_can_be_committed_again():
    free, held = text("first"), text_of(Entry("a", request="first", hold="wait"))
    task = folded(edit(held, free), edit(free, held))
    edits = proposed_edits(task, "x", Sighting(free, True, "a"), Sighting(held, True, "a"), "forward")
    assert edits == [edit(held, free)]


def test_an_entry_that_a_stash_brings_back_with_an_unseen_hold_is_held():
    free, held = text("first"), text_of(Entry("a", request="first", hold="wait"))
    gone, back = Sighting(free, False, "a"), Sighting(held, True, "a")
    assert proposed_edits(folded(), "x", gone, back, "other", is_older=True) == [edit(held, free)]


def test_a_gate_that_one_clone_logged_holds_when_another_starts_the_entry_without_it():
    free, gated = text("first"), text_of(Entry("a", request="first", is_gated=True))
    task = folded(edit(text("second"), free), e.Implemented(change("work")))
    task = replace(task, texts=(*task.texts, gated.source.digest))
    task = apply(task, e.Created("a", gated, "implement", queue="main", task="a"))
    assert decide(Facts(task)) == Wait("person")


def test_settling_a_clash_does_not_overrule_an_edit_that_was_made_meanwhile():
    clash = edit(text("ours"), text("first")), edit(text("theirs"), text("first"))
    settled = as_seen(folded(*clash), [edit(text("ours"), text("ours"), settles=True)])
    assert not folded(*clash, *settled).clashes
    task = folded(*clash, edit(text("theirs again"), text("theirs")), *settled)
    assert decide(Facts(task)) == Wait("entry_clash")


def test_lifting_a_stop_does_not_lift_one_that_was_made_meanwhile():
    lifted = as_seen(folded(e.Held()), [e.Held(False)])
    assert not folded(e.Held(), *lifted).held
    assert decide(Facts(folded(e.Held(), e.Held(), *lifted))) == Wait("stopped")


def test_a_rejection_that_an_edit_overtakes_still_asks_for_a_person():
    task = folded(
        e.Implemented(change("work")),
        edit(text("new"), text("first")),
        e.Reviewed(Review("human", False, "a person", change="work")),
        e.Implemented(change("new work")),
    )
    assert decide(Facts(task)) == Wait("person")


def test_a_rejection_of_earlier_work_holds_work_that_is_ready_to_land():
    rejection = e.Reviewed(Review("human", False, "a person", change="work"))
    task = folded(e.Implemented(change("work")), e.Revised(change("other work")), rejection)
    assert decide(Facts(task)) == Wait("person")
