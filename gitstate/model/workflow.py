"""The transition table. Validation, the next step, the commands on offer and the diagram all come from it."""

from collections.abc import Callable, Iterator
from typing import Literal, get_args

from msgspec import Struct

from gitstate.model.task import FINISHED, FIXES, Task
from gitstate.model.values import State

Action = Literal["dispatch", "run", "wait", "done"]
Guard = Callable[[Task], bool]
Target = State | Literal["stay", "resume"]


def always(task: Task) -> bool:
    return True


class Row(Struct, frozen=True):
    """One row of the transition table: the states that accept an event, and where it leads from them."""

    sources: tuple[State, ...]
    trigger: str
    routes: tuple[tuple[Guard, Target], ...] = ((always, "stay"),)
    """Asked once the event is recorded; the first that holds decides."""
    when: Guard = always
    """Asked before; the event is refused unless it holds."""
    command: str = ""
    """What reports it from outside. Rows without one are written only by git grind itself."""


def _to(target: Target) -> tuple[tuple[Guard, Target], ...]:
    return ((always, target),)


def _blocked_or(target: Target) -> tuple[tuple[Guard, Target], ...]:
    return ((_is_over_its_cap, "blocked"), (always, target))


def _is_over_its_cap(task: Task) -> bool:
    return task.block is not None


def _has_a_commit(task: Task) -> bool:
    return not task.needs_commit()


def _is_a_runners(task: Task) -> bool:
    return task.is_with_runner


def _is_untouched(task: Task) -> bool:
    return not task.slices.completed


def _awaits_human_spec_review(task: Task) -> bool:
    return task.needs_human_spec_review() and not task.needs_agent_spec_review()


STATES: tuple[State, ...] = get_args(State)
OPEN = tuple(state for state in STATES if state not in FINISHED)
ACTIVE = tuple(state for state in OPEN if state != "blocked")
FIXING = tuple(FIXES)
WORKING: tuple[State, ...] = ("implement", *FIXING)

# Finished work goes to the first gate that its evidence does not open.
ONWARD: tuple[tuple[Guard, Target], ...] = (
    (Task.needs_verification, "verify"),
    (Task.needs_agent_review, "automated_review"),
    (Task.needs_commit, "commit"),
    (Task.needs_human_review, "human_review"),
    (always, "merge"),
)
AT_GATE: tuple[State, ...] = ("verify", "automated_review", "commit", "human_review", "merge")
AFTER_SPECIFYING: tuple[tuple[Guard, Target], ...] = (
    (Task.needs_agent_spec_review, "specification_review"),
    (Task.needs_human_spec_review, "specification_review"),
    (always, "implement"),
)
_SPEC: tuple[State, ...] = ("specification_review",)

TABLE = (
    Row(("idea",), "promoted", _to("specify")),
    Row(("idea",), "promoted_ready", _to("implement")),
    Row(("specify",), "specified", AFTER_SPECIFYING, command="specified"),
    Row(
        _SPEC,
        "specification_agent_approved",
        AFTER_SPECIFYING,
        Task.needs_agent_spec_review,
        "specification review agent approved",
    ),
    Row(
        _SPEC,
        "specification_agent_rejected",
        _blocked_or("specify"),
        Task.needs_agent_spec_review,
        "specification review agent rejected",
    ),
    Row(
        _SPEC,
        "specification_human_approved",
        _to("implement"),
        _awaits_human_spec_review,
        "specification review human approved",
    ),
    Row(
        _SPEC,
        "specification_human_rejected",
        _blocked_or("specify"),
        _awaits_human_spec_review,
        "specification review human rejected",
    ),
    Row(("implement",), "slice_approved", when=Task.has_unapproved_slices, command="approve"),
    Row(WORKING, "slice_completed", when=Task.can_work_a_slice, command="slice complete"),
    Row(("implement",), "implemented", ONWARD, Task.has_no_slices_left, "implemented"),
    Row(("verify", *FIXING), "verification_passed", ONWARD[1:], command="verified"),
    Row(
        ("verify", *FIXING),
        "verification_failed",
        _blocked_or("fix_verification_failure"),
        command="verified",
    ),
    Row(("automated_review",), "agent_approved", ONWARD[2:], command="implementation review agent approved"),
    Row(
        ("automated_review",),
        "agent_rejected",
        _blocked_or("fix_automated_review_findings"),
        command="implementation review agent rejected",
    ),
    Row(("commit",), "committed", ONWARD, command="committed"),
    Row(("human_review",), "human_approved", _to("merge"), command="implementation review human approved"),
    Row(
        ("human_review",),
        "human_rejected",
        _blocked_or("fix_human_review_findings"),
        command="implementation review human rejected",
    ),
    Row(("merge",), "merged", _to("completed"), command="merged"),
    Row(
        (*FIXING, "implement", "blocked"),
        "findings_waived",
        ((Task.has_slices_left, "resume"), *ONWARD),
        Task.is_stopped_by_screen,
        "approve",
    ),
    Row(FIXING, "rework_ordered", when=Task.awaits_rework_order, command="rework"),
    Row(("blocked",), "unblocked", _to("resume"), command="unblocked"),
    Row(ACTIVE, "escalated", _to("blocked"), command="escalated"),
    Row(OPEN, "abandoned", _to("abandoned"), command="abandoned"),
    Row(FINISHED, "reopened", _to("resume"), command="reopen"),
    # What git shows on the target is done, whatever gates it went round.
    Row((*(state for state in OPEN if state != "merge"), "abandoned"), "merged", _to("completed")),
    Row((*AT_GATE, *FIXING), "revised", ONWARD),
    # A second look, or comments on a pull request, can come after a gate has opened.
    Row(AT_GATE[2:], "agent_approved", ONWARD),
    Row(AT_GATE[2:], "agent_rejected", _blocked_or("fix_automated_review_findings")),
    Row((*AT_GATE[:3], "merge"), "human_rejected", _blocked_or("fix_human_review_findings")),
    Row(("merge",), "pull_requested"),
    Row(OPEN, "request_followed"),
    # A runner that took a task over may not have seen how far the last one got.
    Row((*AT_GATE, *FIXING), "implemented", ONWARD, _is_a_runners),
    Row(("blocked",), "climbed", _to("resume")),
    Row(("blocked",), "replanned", _to("specify"), _is_untouched),
    Row((*WORKING, "merge"), "mended", ONWARD, Task.has_no_slices_left),
    Row(("blocked",), "mended", when=Task.has_no_slices_left),
    Row(AT_GATE, "handed_over", ONWARD),
    Row((*WORKING, "blocked"), "handed_over"),
    Row(("implement",), "specified", AFTER_SPECIFYING, _is_untouched),
    Row(("implement",), "promoted", _to("specify"), _is_untouched),
    Row(("implement",), "plan_requested", _to("specify"), Task.may_ask_for_a_plan),
    Row((*FIXING, "blocked"), "slices_added"),
    Row(WORKING, "slice_failed", _blocked_or("stay"), Task.has_slices_left),
    Row(OPEN, "slice_dropped", when=Task.has_slices_left),
    Row(OPEN, "slice_moved", when=Task.has_slices_left),
    Row(OPEN, "held"),
    Row(OPEN, "set_aside"),
    Row(OPEN, "session_reported"),
    Row(STATES, "lesson_forgotten"),
    Row((*AT_GATE, *FIXING), "restarted", _to("implement")),
    Row(AT_GATE, "work_refused", _blocked_or("fix_verification_failure")),
    Row(AT_GATE, "claimed", ONWARD),
    Row(("implement",), "claimed", AFTER_SPECIFYING[1:]),
    Row(tuple(state for state in OPEN if state not in (*AT_GATE, "implement")), "claimed"),
    Row(ACTIVE, "attempt_failed", _blocked_or("stay")),
    Row(ACTIVE, "deferred"),
    # An edit that asks for other work sends finished work back.
    Row(("merge", "human_review"), "edited", ((Task.has_no_change, "implement"), *ONWARD)),
    Row((*AT_GATE[:3], *FIXING), "edited", ((Task.has_no_change, "implement"), (always, "stay"))),
    Row(tuple(state for state in OPEN if state not in (*AT_GATE, *FIXING)), "edited"),
    Row(OPEN, "withdrawn"),
    Row(OPEN, "landing_announced"),  # Another clone's edit may come before it in the fold.
    Row(STATES, "landing_retracted"),
    Row(OPEN, "reopened", _to("resume"), Task.is_announced),
    Row(("completed",), "unlanded", ONWARD, _has_a_commit),
    Row(STATES, "released"),
    Row(STATES, "session_ended"),
    Row(STATES, "deleted", _to("abandoned")),
)
_ROWS = {(state, row.trigger): row for row in TABLE for state in row.sources}
_REPORTABLE = {state: [row for row in TABLE if row.command and state in row.sources] for state in STATES}


def find_row(task: Task, trigger: str) -> Row | None:
    row = _ROWS.get((task.state, trigger))
    if task.deleted and trigger not in ("reopened", "session_ended"):
        return None
    return row if row and row.when(task) else None


def reportable(task: Task) -> Iterator[Row]:
    """The rows that a command could follow now."""
    return (row for row in _REPORTABLE[task.state] if not task.frozen and find_row(task, row.trigger))


def next_action(task: Task) -> Action:
    if not task.is_open:
        return "done"
    if task.state == "specification_review":
        return "dispatch" if task.needs_agent_spec_review() else "wait"
    if task.state in ("idea", "human_review", "blocked") or task.awaits_rework_order():
        return "wait"
    if task.awaits_slice_approval() or task.awaits_pull_request():
        return "wait"
    return "run" if task.state in ("verify", "merge") else "dispatch"
