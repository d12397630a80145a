"""Events with the details filled in."""

from functools import reduce

from gitstate.model import events as e
from gitstate.model.apply import apply
from gitstate.model.values import Change, Definition, Finding, Gate, Review, Verification

GATE = Gate(2)


def change(name="one", *, commit="c0ffee", **fields):
    return Change(name, fields.pop("content", name), "base", commit, **fields)


def created(state="specify", **fields):
    return e.Created("a", Definition("A task"), state, **fields)


def specified(*gates):
    return e.Specified("a plan", dict.fromkeys(gates, GATE))


def implemented(*gates, commit=""):
    return e.Implemented(change(commit=commit), dict.fromkeys(gates, GATE))


def verified(passed, content="one", **fields):
    return e.Verified(Verification(passed, content, **fields))


def on_plan(reviewer, approved):
    return e.SpecificationReviewed(Review(reviewer, approved, "someone"))


def reviewed(reviewer, approved, id="one", *findings, in_session=False):
    found = tuple(Finding(*finding) for finding in findings)
    return e.Reviewed(Review(reviewer, approved, "someone", "", found, id, in_session=in_session))


def after(*events, task=None):
    return reduce(apply, events, task)
