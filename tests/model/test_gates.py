"""No order of events gets a task to `merge` past a closed gate, with stale evidence, or beyond a cap."""

from collections import Counter
from contextlib import suppress

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from gitstate.model import events as e
from gitstate.model.apply import Refused, apply
from gitstate.model.task import FIXES
from gitstate.model.values import Claim, Gate, Verification
from tests.model.samples import after, change, created, on_plan, reviewed, verified

COMMAND = "make test"
NAMES = "one", "two"
REVIEWERS = "agent", "human"


def gates(*names):
    return st.dictionaries(st.sampled_from(names), st.builds(Gate, st.integers(0, 2), st.booleans()))


class Workflow(RuleBasedStateMachine):
    """Offers every event at every step, and keeps its own account of those that were accepted."""

    reached = Counter()

    @initialize(
        plan_gates=gates("agent_spec_review", "human_spec_review"),
        work_gates=gates("verification", "agent_review", "human_review"),
        runner_reviews=st.booleans(),
    )
    def create(self, plan_gates, work_gates, runner_reviews):
        self.task = after(created())
        self.plan_gates, self.work_gates = plan_gates, work_gates
        runner_gates = {"verification": Gate(1, command=COMMAND)}
        runner_gates |= {"agent_review": Gate(1)} if runner_reviews else {}
        self.claim = e.Claimed(Claim("a run", True), "main", "base", runner_gates, max_attempts=2)
        self.required, self.plan_verdicts, self.verdicts, self.checks = {}, {}, {}, {}
        self.failures, self.grants, self.work = Counter(), Counter(), None

    @rule(choice=st.integers(0, 999))
    def report(self, choice):
        self.take(
            choice,
            e.Specified("a plan", self.plan_gates),
            *(on_plan(reviewer, approved) for reviewer in REVIEWERS for approved in (True, True, False)),
            *(e.Implemented(change(commit=commit), self.work_gates) for commit in ("c", "")),
            *(verified(passed, name, command=COMMAND) for passed in (True, False) for name in NAMES),
            *(verified(True, name, reported=True) for name in NAMES),
            *(reviewed(who, yes, name) for who in REVIEWERS for yes in (True, True, False) for name in NAMES),
            *(e.Committed(change(name), "a message") for name in NAMES),
            *(e.Unblocked("go on", rounds) for rounds in (0, 1)),
            e.ReworkOrdered(),
        )

    @rule(first=st.integers(0, 999), second=st.integers(0, 999))
    def report_twice(self, first, second):
        self.report(first)
        self.no_gate_is_passed_closed()
        self.report(second)

    @rule(choice=st.integers(0, 999))
    def interfere(self, choice):
        self.take(
            choice,
            *(e.Revised(change(id, content=content)) for id in NAMES for content in NAMES),
            e.Revised(change(commit="")),
            e.Revised(change(edits_settings=True)),
            *(e.WorkRefused(Verification(False, name)) for name in NAMES),
            self.claim,
            e.Released(),
            e.Restarted("edited"),
            e.AttemptFailed("crashed"),
            e.Escalated("verification", "stuck"),
        )

    def take(self, choice, *events):
        accepted = []
        for event in events:
            with suppress(Refused):
                accepted.append((event, apply(self.task, event)))
        if accepted:
            event, task = accepted[choice % len(accepted)]
            self.account_for(event)
            self.task = task

    def account_for(self, event):
        self.work = getattr(event, "change", None) or self.work
        match event:
            case e.Specified() | e.Implemented():
                self.required |= event.gates
                self.plan_verdicts = {} if isinstance(event, e.Specified) else self.plan_verdicts
            case e.Claimed():
                self.required = event.gates | self.required
            case e.SpecificationReviewed(review=review):
                self.plan_verdicts[review.reviewer] = review.approved
                self.failures[f"{review.reviewer}_spec_review"] += not review.approved
            case e.Reviewed(review=review):
                self.verdicts[review.reviewer, review.change] = review.approved
                self.failures[f"{review.reviewer}_review"] += not review.approved
            case e.Verified(verification=result) | e.WorkRefused(verification=result):
                self.checks[result.content] = result
                self.failures["verification"] += not result.passed
            case e.AttemptFailed():
                self.failures["attempts"] += 1
            case e.Unblocked():
                self.grants[self.task.block.loop] += event.rounds

    @invariant()
    def no_gate_is_passed_closed(self):
        self.reached[self.task.state] += 1
        if self.task.state not in ("specify", "specification_review", "blocked"):
            assert all(self.plan_verdicts.get(gate.partition("_")[0]) for gate in self.plan_gates)
        if self.task.state != "merge":
            return
        assert self.work.commit
        if "verification" in self.required:
            assert self.checks[self.work.content].passed
        if "agent_review" in self.required:
            assert self.verdicts["agent", self.work.id]
        if "human_review" in self.required or self.work.edits_settings:
            assert self.verdicts["human", self.work.id]

    @invariant()
    def a_runner_lands_only_what_it_verified(self):
        if self.task.state != "blocked" and apply(self.task, self.claim).state == "merge":
            result = self.checks[self.work.content]
            assert (result.passed, result.reported, result.command) == (True, False, COMMAND)

    @invariant()
    def no_loop_goes_beyond_its_cap(self):
        if self.task.state == "blocked":
            return
        caps = {name: gate.max_rounds for name, gate in (self.plan_gates | self.work_gates).items()}
        for loop, failures in self.failures.items():
            # A loop whose gate is not the task's own has a runner's cap, or the default.
            assert failures <= caps.get(loop, 3) + self.grants[loop], loop


def test_no_events_reach_merge_past_a_closed_gate_with_stale_evidence_or_beyond_a_cap():
    run_state_machine_as_test(Workflow, settings=settings(max_examples=150, stateful_step_count=30))

    assert all(Workflow.reached[state] > 5 for state in ("merge", "blocked", *FIXES)), Workflow.reached
