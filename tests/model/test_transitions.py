"""The transition table, checked against one written out by hand from the workflow's description."""

import pytest

from gitstate.model import events as e
from gitstate.model import guidance
from gitstate.model.apply import Refused, apply
from gitstate.model.values import Claim, Gate
from gitstate.model.workflow import STATES, next_action
from tests.model.samples import after, change, created, implemented, on_plan, reviewed, specified, verified

ALL_GATES = "verification", "agent_review", "human_review"
REPORTS = {
    "specified": specified("agent_spec_review", "human_spec_review"),
    "plan agent yes": on_plan("agent", True),
    "plan agent no": on_plan("agent", False),
    "plan human yes": on_plan("human", True),
    "plan human no": on_plan("human", False),
    "implemented": implemented(*ALL_GATES),
    "pass": verified(True),
    "fail": verified(False),
    "agent yes": reviewed("agent", True),
    "agent no": reviewed("agent", False),
    "committed": e.Committed(change(), "a message"),
    "human yes": reviewed("human", True),
    "human no": reviewed("human", False),
    "merged": e.Merged("c0ffee", "main"),
    "escalated": e.Escalated("verification", "stuck"),
    "unblocked": e.Unblocked("go on"),
    "abandoned": e.Abandoned("unwanted"),
    "reopened": e.Reopened("tip"),
}
ROAD = "specified", "plan agent yes", "plan human yes", "implemented", "pass", "agent yes", "committed"
ROAD += "human yes", "merged"
FIX = "fix_verification_failure"
# How to get there: the state, its action, and where each report that it offers leads.
TABLE = {
    (): ("specify", "dispatch", {"specified": "specification_review"}),
    ROAD[:1]: (
        "specification_review",
        "dispatch",
        {"plan agent yes": "specification_review", "plan agent no": "specify"},
    ),
    ROAD[:2]: ("specification_review", "wait", {"plan human yes": "implement", "plan human no": "specify"}),
    ROAD[:3]: ("implement", "dispatch", {"implemented": "verify"}),
    ROAD[:4]: ("verify", "run", {"pass": "automated_review", "fail": FIX}),
    (*ROAD[:4], "fail"): (FIX, "dispatch", {"pass": "automated_review", "fail": FIX}),
    ROAD[:5]: (
        "automated_review",
        "dispatch",
        {"agent yes": "commit", "agent no": "fix_automated_review_findings"},
    ),
    (*ROAD[:5], "agent no"): (
        "fix_automated_review_findings",
        "dispatch",
        {"pass": "automated_review", "fail": FIX},
    ),
    ROAD[:6]: ("commit", "dispatch", {"committed": "human_review"}),
    ROAD[:7]: ("human_review", "wait", {"human yes": "merge", "human no": "fix_human_review_findings"}),
    (*ROAD[:7], "human no"): ("fix_human_review_findings", "dispatch", {"pass": "human_review", "fail": FIX}),
    ROAD[:8]: ("merge", "run", {"merged": "completed"}),
    ROAD: ("completed", "done", {}),
    (*ROAD[:5], "escalated"): ("blocked", "wait", {"unblocked": "automated_review"}),
    (*ROAD[:3], "abandoned"): ("abandoned", "done", {}),
}
# What only git grind itself logs: a new plan before work starts, and a second look after a gate has opened.
UNOFFERED = {
    "implement": {"specified"},
    "verify": {"human no"},
    "automated_review": {"human no"},
    "commit": {"agent yes", "agent no", "human no"},
    "human_review": {"agent yes", "agent no"},
    "merge": {"agent yes", "agent no", "human no"},
}


def task_after(*names):
    return after(created(), *(REPORTS[name] for name in names))


def outcome(task, event):
    try:
        return apply(task, event).state
    except Refused:
        return None


def test_the_table_here_has_every_state():
    assert {state for state, _, _ in TABLE.values()} | {after(created("idea")).state} == set(STATES)


@pytest.mark.parametrize("path", TABLE, ids=lambda path: TABLE[path][0])
def test_each_state_accepts_its_own_reports_and_no_others(path):
    task, (state, action, arrows) = task_after(*path), TABLE[path]
    ways_out = {"merged": "completed", "escalated": "blocked", "abandoned": "abandoned"}
    ways_out = {
        "blocked": {"merged": "completed", "abandoned": "abandoned"},
        "abandoned": {"merged": "completed", "reopened": "implement"},
        "completed": {"reopened": "implement"},
    }.get(state, ways_out)

    accepted = {
        name: to
        for name, event in REPORTS.items()
        if name not in UNOFFERED.get(state, ()) and (to := outcome(task, event))
    }

    assert (task.state, next_action(task)) == (state, action)
    assert accepted == arrows | ways_out
    assert len(guidance.commands(task, "main")) == len(arrows) - ("fail" in arrows) + (action == "run")


def test_with_every_gate_off_the_path_is_specify_implement_commit_merge():
    events = created(), specified(), implemented(), REPORTS["committed"], REPORTS["merged"]

    states = [after(*events[:count]).state for count in range(1, 6)]

    assert states == ["specify", "implement", "commit", "merge", "completed"]


@pytest.mark.parametrize("cap", [0, 1, 3])
@pytest.mark.parametrize(
    ("gate", "round", "fix_state"),
    [
        ("verification", [verified(False)], FIX),
        ("agent_review", [reviewed("agent", False), verified(True)], "fix_automated_review_findings"),
        ("human_review", [reviewed("human", False), verified(True)], "fix_human_review_findings"),
    ],
)
def test_a_cap_of_n_blocks_at_failure_n_plus_one_and_unblocks_into_the_fix(gate, round, fix_state, cap):
    task = after(created("implement"), e.Implemented(change(), {gate: Gate(cap)}), *round * cap, round[0])
    assert (task.state, task.block.loop) == ("blocked", gate)
    with pytest.raises(Refused, match="--rounds"):
        apply(task, e.Unblocked("no grant"))

    task = apply(task, e.Unblocked("once more", 1))

    assert task.state == fix_state
    assert after(*round[1:], round[0], task=task).state == "blocked"


@pytest.mark.parametrize(
    ("revision", "state"),
    [
        (change("two"), "verify"),
        (change(content="rebased"), "verify"),
        (change(commit="reworded"), "merge"),
        (change(commit=""), "commit"),
    ],
    ids=["edited", "rebased", "reworded", "uncommitted"],
)
def test_a_revision_goes_back_to_the_first_gate_that_its_evidence_does_not_open(revision, state):
    assert after(e.Revised(revision), task=task_after(*ROAD[:8])).state == state


def test_a_clean_rebase_keeps_the_reviews_and_an_edit_voids_them():
    ready = task_after(*ROAD[:8])

    rebased = after(e.Revised(change(content="new")), verified(True, "new"), task=ready)
    edited = after(e.Revised(change("new")), verified(True, "new"), task=ready)

    assert (rebased.state, edited.state) == ("merge", "automated_review")


def test_evidence_for_other_content_is_refused():
    assert outcome(task_after(*ROAD[:4]), verified(True, "other")) is None
    assert outcome(task_after(*ROAD[:5]), reviewed("agent", True, "other")) is None


@pytest.mark.parametrize("evidence", [{"reported": True}, {"command": "true"}])
def test_a_runner_accepts_only_its_own_run_of_its_own_command(evidence):
    task = after(created("implement"), implemented("verification", commit="c"), verified(True, **evidence))
    claimed = e.Claimed(Claim("a run", True), "main", "base", {"verification": Gate(3, command="make test")})

    assert (task.state, apply(task, claimed).state) == ("merge", "verify")


def test_a_landing_records_the_gates_that_it_went_round():
    assert task_after(*ROAD[:5], "merged").landing.bypassed == ("agent_review", "human_review")
    assert task_after(*ROAD).landing.bypassed == ()


def test_only_reopen_revives_a_deleted_task():
    task = after(e.Deleted(), task=task_after(*ROAD[:4]))

    assert [name for name, event in REPORTS.items() if outcome(task, event)] == ["reopened"]
