"""What to do next with a task, in words and as commands, from its own data."""

import re
import shlex
from datetime import date, timedelta
from typing import Literal

from gitstate.model.evidence import describe_tests
from gitstate.model.handover import Round
from gitstate.model.task import FIXES, Task
from gitstate.model.values import GateName, Review, ScreenFinding
from gitstate.model.workflow import WORKING, next_action, reportable

# Always possible, and never the way forward.
_WAYS_OUT = ("escalated", "abandoned", "reopen")
_ARGUMENTS = {
    "specified": "--plan <plan>",
    "specification review agent rejected": "--finding <location=detail>",
    "specification review human rejected": "--reason <reason>",
    "implemented": "--worktree <path> --branch <branch>",
    "implementation review agent rejected": "--finding <location=detail>",
    "implementation review human rejected": "--reason <reason>",
    "unblocked": "--reason <reason>",
}
SCREEN = "the screen"
NOT_MENDED = "and this task does not mend that"
"""How the reason ends when a task is deferred because the target fails the check."""
MEND_THE_TARGET = "Mend the target by hand, or add a task that mends it and run that task by its id."
REFUSED_THE_PUSH = "refused the push to"
"""What the reason says when a task is deferred because the remote would not take it."""
OPEN_REQUESTS = "git grind merge --all --land pull-request"
_WANTS_A_REQUEST = re.compile(r"protected|pull request|merge request", re.IGNORECASE)
_MOST_FINDINGS = 30
_ASK = "If you are an agent, stop here and ask."
_OR_RUN = "or leave it to: git grind run"
_ELSEWHERE = "Its work is in another clone. Look at it, and go on with it, there."
_NOT_FETCHED = "That commit is not in this clone: its machine has yet to push it, or you to pull it."

Whereabouts = Literal["", "saved", "elsewhere", "gone"]
"""Of a task's work or landed commit, as this clone sees it. Empty when there is none, or nobody looked."""


def commands(task: Task, target: str, whereabouts: Whereabouts = "") -> list[str]:
    if whereabouts == "gone":
        return [land_again_command(task)]
    if whereabouts == "elsewhere" and task.announced:
        return []
    names = dict.fromkeys(row.command for row in reportable(task) if row.command not in _WAYS_OUT)
    if _needs_a_worktree(task, whereabouts):
        names = {"workspace prepare": None} | {name: None for name in names if name != "verified"}
    reports = [command_line(task, name, _arguments(task, name, target)) for name in names]
    # `verify` and `merge` do the step, where the reports only tell of it.
    is_ours_to_do = reports and next_action(task) == "run" and not task.branch
    return reports + ([command_line(task, task.state)] if is_ours_to_do else [])


def persons_commands(task: Task) -> list[str]:
    """The answers to a task that waits for a person, in a person's verbs, with the likeliest first.

    None has a blank to fill in: on a terminal, `answer` and `reject` ask for the person's words.
    """
    if task.frozen or task.untrusted:
        return []
    if task.block:
        answer = command_line(task, "answer", "'Try again.'" if task.block.loop else "")
        return [command_line(task, "approve", this_change(task)), answer] if task.screened else [answer]
    if task.awaits_slice_approval():
        return [command_line(task, "approve", _arguments(task, "approve", ""))]
    if task.state in ("human_review", "specification_review") and next_action(task) == "wait":
        change = this_change(task) if task.state == "human_review" else ""
        return [command_line(task, verb, change) for verb in ("approve", "reject")]
    return []


def after_a_refused_push(reason: str) -> str:
    """The command that gets the work there. A host that protects the branch would refuse another push."""
    cause = reason.partition(REFUSED_THE_PUSH)[2].partition(": ")[2]
    return OPEN_REQUESTS if _WANTS_A_REQUEST.search(cause) else "git grind run --land push"


def command_line(task: Task, name: str, arguments: str = "") -> str:
    return f"{command_for(task.id, name)} {arguments}".rstrip()


def command_for(id: str, name: str) -> str:
    separator = "=" if id.startswith("-") else " "
    return f"git grind {name} --id{separator}{shlex.quote(id)}"


def queue_add_command(task: Task) -> str:
    """The command that lifts a hold, and settles any doubt about the entry in favour of this clone's copy."""
    return f"git grind queue add {'-- ' if task.id.startswith('-') else ''}{shlex.quote(task.id)}"


def land_again_command(task: Task) -> str:
    """The command that restores a landing that is gone. It needs a session unless the commit was recorded."""
    return command_line(task, "reopen" if task.needs_commit() else "merge")


def describe_gone(task: Task) -> str:
    assert task.landing
    return (
        f"It landed as {task.landing.commit[:12]}, and is gone from {task.landing.target}, as after a reset "
        f"or a force push. To land it again: {land_again_command(task)}. "
        f"To forget it: {command_line(task, 'delete')}"
    )


def this_change(task: Task) -> str:
    return f"--change {shlex.quote(task.change.id[:8])}" if task.change else ""


def diff_command(task: Task) -> str:
    change = task.change
    if not change:
        return ""
    if change.commit:
        return shlex.join(("git", "diff", change.base[:12], change.commit[:12]))
    return shlex.join(("git", "-C", task.worktree or ".", "diff", change.base[:12]))


def day(seconds: int) -> str:
    return str(date(1970, 1, 1) + timedelta(days=max(0, min(seconds // 86400, 2_900_000))))


def message(task: Task, target: str, hold: str, whereabouts: Whereabouts = "") -> str:
    if task.frozen or task.untrusted:
        return f"Not acted on: {hold}."
    if whereabouts == "gone":
        return describe_gone(task)
    if whereabouts == "elsewhere" and task.announced:
        return f"On hold: {hold}. If that clone is lost, start afresh: {command_line(task, 'reopen')}"
    is_told_below = task.block or task.claim or task.state == "idea" or hold == "waits for a person"
    return _lines(
        hold and task.is_open and not is_told_below and f"On hold: {hold}.",
        task.deferred and f"Waiting: {task.deferred}.",
        whereabouts == "elsewhere" and task.is_open and _ELSEWHERE,
        _needs_a_worktree(task, whereabouts)
        and f"Work on it is saved. To go on by hand, first: {command_line(task, 'workspace prepare')}",
        _step(task, target),
        task.screened
        and task.is_open
        and f"If every finding is false, a person lets them through: "
        f"{command_line(task, 'approve', this_change(task))}",
        whereabouts == "elsewhere" and not task.is_open and _NOT_FETCHED,
    )


def _needs_a_worktree(task: Task, whereabouts: Whereabouts) -> bool:
    """A runner's work is on no branch, so nobody else can go on with it as it is."""
    has_work = whereabouts == "saved" or (task.state in FIXES and not whereabouts)
    return has_work and task.state in WORKING and not (task.branch or task.is_with_runner or task.frozen)


def describe_findings(findings: tuple[ScreenFinding, ...]) -> str:
    rest = len(findings) - _MOST_FINDINGS
    return _lines(
        "The screen refuses what this change adds:",
        *(f"- {finding.message}" for finding in findings[:_MOST_FINDINGS]),
        rest > 0 and f"- and {rest} more, which `git grind get --json` lists",
    )


def what_to_fix(task: Task) -> str:
    if task.screened:
        advice = "Do not disguise a false finding. Say that you are blocked, and why, for a person to decide."
        return _lines(describe_findings(task.screened), advice)
    if task.slices.pending:
        return task.slices.failure
    gate, result = FIXES.get(task.state), task.verification
    if gate == "verification" and result:
        failed = ", ".join(name for name, outcome in result.checks.items() if outcome != "ok")
        return _lines(f"Failed: {result.command or failed}", result.output.rstrip())
    review = task.reviews.get("agent" if gate == "agent_review" else "human")
    return f"The {review.reviewer} review found:\n{objections(review)}" if gate and review else ""


def objections(review: Review) -> str:
    return _lines(review.summary, *(f"- {finding.describe()}" for finding in review.findings))


def _lines(*parts: object) -> str:
    """Leaves out whatever is not text, or is empty."""
    return "\n".join(part for part in parts if part and isinstance(part, str))


def _arguments(task: Task, name: str, target: str) -> str:
    match name:
        case "verified":
            return " ".join(f"--{check} <ok|error>" for check in task.gate("verification").checks)
        case "implementation review human approved":
            return this_change(task)
        case "approve" if task.screened:
            return this_change(task)
        case "approve":
            return f"--slice {shlex.quote(next(iter(task.slices.unapproved)))}"
        case "slice complete":
            return f"--slice {shlex.quote(task.next_slice)} --notes <notes>"
        case "merged":
            return f"--target {shlex.quote(target)}"
        case "unblocked" if task.block and task.block.loop:
            return f"{_ARGUMENTS[name]} --rounds 1"
        case "implemented" if task.worktree and task.branch:
            return shlex.join(("--worktree", task.worktree, "--branch", task.branch))
    return _ARGUMENTS.get(name, "")


def _step(task: Task, target: str) -> str:
    place = f" in {task.worktree} on branch {task.branch}" if task.branch else ""
    match task.state:
        case "idea":
            return _lines(
                f"No runner takes an idea. To plan it: {command_line(task, 'plan')}",
                f"To run it: git grind note run {shlex.quote(task.id)}",
            )
        case "specify":
            return _specify(task)
        case "specification_review" if task.needs_agent_spec_review():
            reviewer = _reviewer(task, "agent_spec_review")
            return _lines(f"Have {reviewer} review this plan, and report its verdict.", task.plan)
        case "specification_review":
            return _lines(f"A person must approve or reject this plan. {_ASK}", task.plan, _verdicts(task))
        case "implement":
            return _implement(task, place)
        case "verify":
            by_us = command_line(task, "verify")
            return f"Run {_checks(task)}{place} and report the result, or have it run: {by_us}"
        case "automated_review":
            return _lines(
                f"Have {_reviewer(task, 'agent_review')} review the change against the task, "
                "and report its verdict.",
                f"The change: {diff_command(task)}",
            )
        case "commit":
            return f"Commit the work{place} as it is, staging files by path, in a new commit. Then report it."
        case "human_review":
            return _human_review(task)
        case "merge":
            return _merge(task, target)
        case "blocked":
            return _blocked(task)
        case "completed" | "abandoned":
            return f"{_ending(task)} To run it again: {command_line(task, 'reopen')}"
    return _fix(task, place)


def _specify(task: Task) -> str:
    rejections = (review for review in task.specification_reviews.values() if not review.approved)
    return _lines(
        *(f"The last plan was rejected:\n{objections(review)}" for review in rejections),
        "Write a plan for the task and report it. Add --agent-review or --human-review to have it reviewed.",
    )


def _implement(task: Task, place: str) -> str:
    if task.awaits_slice_approval():
        return _lines(f"A person must approve the next slice. {_ASK}", _verdicts(task))
    if task.next_slice:
        return _lines(
            f"Implement slice {task.next_slice}{place}, commit it and report it, {_OR_RUN}",
            task.screened and describe_findings(task.screened),
        )
    return _lines(
        f"Implement the task{place or ' on a branch of its own'} and report it, {_OR_RUN}",
        "Ask for checks with --unit, --integration, --end-to-end or --linters, "
        "and reviews with --agent-review or --human-review.",
        task.plan and f"Plan:\n{task.plan}",
        task.last_failure and f"Last attempt: {task.last_failure}",
    )


def _human_review(task: Task) -> str:
    change, result, review = task.change, task.verification, task.reviews.get("agent")
    verified = "none"
    if result and result.passed:
        verified = "passed (as reported)" if result.reported else "passed"
    verified = "weakened" if task.has_weakened_check() else verified
    return _lines(
        f"A person must approve or reject this change. {_ASK}",
        change and change.no_change and f"The agent says that no change is needed: {change.no_change}",
        change and change.edits_settings and "It changes git grind's own settings in .grind/.",
        _lines(*(f"Concern: {concern}" for concern in task.handover.concerns)),
        _rounds([item for item in task.handover.rounds if item.reviewer == "human"][-1:]),
        task.has_weakened_check() and "It passes only because it weakens the check.",
        f"Verification: {verified}",
        *describe_tests(task),
        review and task.approved_by("agent") and f"Agent review: approved. {review.summary}".rstrip(),
        f"The change: {diff_command(task)}",
        _verdicts(task),
    )


def _verdicts(task: Task) -> str:
    purposes = "To approve", "To send it back"
    return _lines(*map(": ".join, zip(purposes, persons_commands(task), strict=False)))


def _merge(task: Task, target: str) -> str:
    if task.awaits_pull_request():
        return f"It completes when its pull request is merged into {target} and that is pulled."
    if task.branch == target:
        return f"It is on {target} already. Report that."
    if task.branch:
        ours = command_line(task, "merge")
        return f"Merge {task.branch} into {target}, then report it. Or have it landed: {ours}"
    if REFUSED_THE_PUSH in task.deferred:
        return f"The work is kept. To go on: {after_a_refused_push(task.deferred)}"
    return f"It is ready to land on {target}: {command_line(task, 'merge')}"


def _blocked(task: Task) -> str:
    block, result = task.block, task.verification
    output = block and block.loop == "verification" and (task.slices.failure or (result and result.output))
    return _lines(
        block and f"Blocked at {block.stage}: {block.reason}",
        describe_findings(task.screened) if task.screened else output,
        _rounds([item for item in task.handover.rounds if item.reviewer or item.replies]),
        task.change and f"The change: {diff_command(task)}",
        f"It waits for a person. {_ASK}",
        f"To answer or advise its agent: {persons_commands(task)[-1]}",
        f"To mend it by hand: {command_line(task, 'open')}",
        block
        and block.loop == "agent_review"
        and f"To overrule the reviewer: {command_line(task, 'merge', '--force')}",
        f"To give it up: {command_line(task, 'abandoned')}",
    )


def _rounds(rounds: list[Round]) -> str:
    return _lines(*(item.describe() for item in rounds))


def _ending(task: Task) -> str:
    if task.deleted:
        return f"Deleted on {day(task.updated_at)}."
    if not (landing := task.landing):
        return f"Abandoned: {task.abandoned}."
    bypassed = f" It bypassed: {', '.join(landing.bypassed)}." if landing.bypassed else ""
    if task.closed_because:
        return f"Closed with no change on {day(landing.at)}: {task.closed_because.rstrip('.')}.{bypassed}"
    return f"Landed on {landing.target} as {landing.commit[:12]} on {day(landing.at)}.{bypassed}"


def _fix(task: Task, place: str) -> str:
    step = f"Fix this{place}, then run {_checks(task)} and report the result."
    return _lines(
        task.awaits_rework_order() and "Auto-fix is off: ask a person before you go on.",
        step + (" Have a subagent do the fixing." if task.gate(FIXES[task.state]).fix_in_subagent else ""),
        what_to_fix(task),
    )


def _checks(task: Task) -> str:
    gate = task.gate("verification")
    named = ", ".join(gate.checks) or gate.command
    return f"the checks ({named})" if named else "the checks"


def _reviewer(task: Task, gate: GateName) -> str:
    if task.gate(gate).use_subagent:
        return "a subagent with a clean context"
    return "a reviewer that did not write it"
