"""What the fold makes of events that two clones wrote unknown to each other."""

from gitstate.model import events as e
from gitstate.model.apply import apply
from gitstate.model.entry_edits import edit
from gitstate.model.fold import Logged, Position, fold
from gitstate.model.transaction import as_seen
from gitstate.model.values import Change, Claim, Gate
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
