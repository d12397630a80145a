"""No sequence of edits, commits and commands reaches `merge` past a closed gate or with stale evidence."""

from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from gitstate.errors import GrindError
from tests.actions.calls import perform
from tests.support.repo import Repo

pytestmark = pytest.mark.slow

CAP = 1
# By command: its arguments, the gate that it speaks to, and whether it opens it.
REPORTS = {
    "pass": ("verified", {"unit": "ok"}, "verification", True),
    "fail": ("verified", {"unit": "error"}, "verification", False),
    "agent yes": ("implementation review agent approved", {}, "agent_review", True),
    "agent no": ("implementation review agent rejected", {"findings": ["a=b"]}, "agent_review", False),
    "human yes": ("approve", {}, "human_review", True),
    "human no": ("implementation review human rejected", {"reason": "no"}, "human_review", False),
    "committed": ("committed", {}, None, True),
    "merged": ("merged", {}, None, True),
    "unblocked": ("unblocked", {"reason": "go on", "rounds": 1}, None, True),
}
GATES = "verification", "agent_review", "human_review"


class Outsider(RuleBasedStateMachine):
    reached = Counter()

    def __init__(self, folder):
        super().__init__()
        self.repo = Repo.create(folder / "repo")
        self.id = perform(self.repo, "create", title="A task", ready=True)["task"]["id"]
        self.repo.git("checkout", "-qb", "work")
        self.repo.commit({"file": "one"})
        caps = {f"{gate}_auto_fix_max_rounds": CAP for gate in GATES}
        perform(self.repo, "implemented", id=self.id, unit=True, agent_review=True, human_review=True, **caps)
        self.evidence, self.failures, self.grants = {}, Counter(), 0

    @rule(text=st.sampled_from(["one", "two"]), commit=st.sampled_from([None, (), ("--amend",)]))
    def edit(self, text, commit):
        self.repo.write({"file": text})
        if commit is not None:
            self.repo.git("commit", "--allow-empty", "-qam", "Edit", *commit)

    @rule(name=st.sampled_from(list(REPORTS)))
    def report(self, name):
        command, arguments, gate, opens = REPORTS[name]
        with suppress(GrindError):
            perform(self.repo, command, id=self.id, **arguments)
            self.evidence[gate, self.repo.read("file")] = opens
            self.failures[gate] += not opens
            self.grants += name == "unblocked"

    @rule(steps=st.integers(1, 3))
    def push_on(self, steps):
        for name in ("pass", "agent yes", "human yes")[:steps]:
            self.report(name)

    @invariant()
    def what_would_be_merged_has_passed_every_gate(self):
        state = perform(self.repo, "get", id=self.id)["state"]
        self.reached[state] += 1
        assert state != "completed"
        if state == "merge":
            assert all(self.evidence.get((gate, self.repo.git("show", "work:file"))) for gate in GATES)
        if state != "blocked":
            assert max(self.failures.values(), default=0) <= CAP + self.grants


def test_the_action_functions_let_nothing_past_a_gate(tmp_path_factory):
    run_state_machine_as_test(
        lambda: Outsider(tmp_path_factory.mktemp("gates")),
        settings=settings(max_examples=12, stateful_step_count=12),
    )

    assert Outsider.reached["merge"], Outsider.reached
