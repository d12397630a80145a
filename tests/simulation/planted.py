"""Faults to plant in the shipping rules, to show that the simulation catches them."""

import inspect
import textwrap
from typing import NamedTuple

from gitstate.model import decide, edits, entry_edits, premises, task
from gitstate.model.run import landing, step, train


class Fault(NamedTuple):
    function: object
    rule: str
    instead: str
    invariant: str
    """The one that it must break."""
    seed: int
    """Where the search for a schedule that shows it begins."""

    def plant(self, monkeypatch):
        """Swaps the function's code, so that every module that has imported it gets the fault."""
        source, names = textwrap.dedent(inspect.getsource(self.function)), {}
        assert source.count(self.rule) == 1, f"the rule has changed; plant it anew: {self.rule}"
        exec(source.replace(self.rule, self.instead), self.function.__globals__, names)
        monkeypatch.setattr(self.function, "__code__", names[self.function.__name__].__code__)


FAULTS = {
    "a pass holds for any content": Fault(
        task.Task.needs_verification,
        " and result.content == self.change.content",
        "",
        "unverified work lands",
        17,
    ),
    "no fetch before the permit": Fault(
        landing._attempt, "rules.has_remote and not (yield Fetch())", "False", "work lands after", 100
    ),
    "other clones are not told of a local landing": Fault(
        decide._wait_for_anyone, "if clone != facts.clone", "if False", "a task lands twice", 660
    ),
    "a stopped task goes on": Fault(
        decide._wait_for_anyone, "if task.held:", "if False:", "work lands after 'stop'", 67
    ),
    "a dependant does not wait to land": Fault(
        decide.decide,
        "and facts.blockers and not",
        "and False and not",
        "a dependant lands before its blocker",
        14,
    ),
    "a dependant lands with any of its blockers": Fault(
        decide.decide, "facts.ahead.issuperset(facts.blockers)", "facts.ahead", "a dependant lands before", 59
    ),
    "any commit can be stood on": Fault(
        decide.can_be_stood_on,
        'task.state in ("human_review", "merge")',
        "task.is_open",
        "work starts on un",
        11,
    ),
    "an approval holds for any change": Fault(
        task.Task.approved_by, " and review.change == self.change.id", "", "unreviewed work lands", 16
    ),
    "an entry may vanish": Fault(
        entry_edits.proposed_edits, "[e.Withdrawn(copy)]", "[]", "work lands after 'remove'", 31
    ),
    "a new text keeps the old work": Fault(
        edits._with_entry, "_restarted(task) if", "task if", "work for an old text lands", 43
    ),
    "a session's result names no request": Fault(
        premises.premise,
        "if event.under:",
        "if False:",
        "work for an old text lands",
        213,
    ),
    "collisions are mended all at once": Fault(
        train.rivals, "x.place < task.place", "False", "a collision is mended out of order", 96
    ),
    "nothing wakes the run": Fault(step._Turn._is_due, "if moment > self.now:", "if False:", "a run ", 1),
}
