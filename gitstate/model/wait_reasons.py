"""The words for each reason to wait, and the command that ends the wait where there is one."""

import shlex

from gitstate.model.decide import Decision, Done, Reason, Wait
from gitstate.model.task import Task

_WORDS: dict[Reason, str] = {
    "frozen": "{detail}",
    "untrusted": "started by an unknown key; trust it with: git grind trust add {detail}",
    "blocked": "{detail}",
    "idea": "it is only an idea",
    "stopped": "held back by git grind queue stop",
    "landing_elsewhere": "it has landed in another clone as {commit}, and is not pushed yet",
    "slice_approval": "slice {detail} needs approval: {approval}",
    "pull_request": "waits for its pull request, {detail}",
    "person": "waits for a person",
    "claimed": "claimed by {detail}",
    "entry_gone": "its entry is no longer in {path}; put it back, abandon the task, or go on without it",
    "entry_clash": "its entry was edited in two places at once. {clashes}",
    "entry_hold": "{detail}",
    "blockers": "waits for {detail}",
    "entry_claimed": "claimed by @{detail} in {path}",
    "standing_loop": "a standing loop runs only when named",
    "other_tag": "it has no tag of this run ({detail})",
    "other_target": "its work is for {detail}",
    "other_landing": "it has a pull request; go on with: git grind run --land pull-request",
    "ready_to_land": "it is ready to land",
    "deferred": "{detail}",
    "task_budget": "{detail}; its work is kept, and goes on once that is raised",
    "leased": "it is being worked by {detail}",
    "claim_lost": "this run's claim on it has ended",
    "work_elsewhere": "its work is in another clone; to do it again here, name it",
    "dependency_missing": "it waits for {detail}, which has landed and is not in the target here; {anyway}",
    "dependency_reverted": "it waits for {detail}, which was reverted; {anyway}",
    "no_verify_command": "it requires verification, and there is no verify command; set grind.verifyCommand",
}
_ISSUE_GONE = "#{number} was closed or has lost its label; undo that, abandon the task, or go on without it"


def why_not(task: Task, decision: Decision) -> str:
    """Why nothing is to be done for the task now. Empty if something is."""
    if isinstance(decision, Done):
        return f"it is {task.state}"
    if not isinstance(decision, Wait):
        return ""
    source = task.definition.source
    clashes = (
        f"One {x.field} reads {x.kept.strip()!r}, the other {x.other.strip()!r}." for x in task.clashes
    )
    if decision.reason == "entry_gone" and source and source.issue:
        return _ISSUE_GONE.format(number=source.issue)
    words = _WORDS[decision.reason].format(
        detail=decision.detail,
        commit=decision.detail[:12],
        approval=task.slices.unapproved.get(decision.detail, ""),
        path=source.path if source else "its source",
        clashes=" ".join(clashes),
        anyway=f"to start all the same: git grind run {shlex.quote(task.id)}",
    )
    return words.rstrip(": ") if decision.reason == "slice_approval" else words
