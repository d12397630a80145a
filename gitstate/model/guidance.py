"""What to do next with a task, in words and as commands, from its own data."""

import shlex
from datetime import date

from gitstate.model.task import FIXES, Task
from gitstate.model.values import GateName, Review
from gitstate.model.workflow import reportable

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


def commands(task: Task, target: str) -> list[str]:
    names = dict.fromkeys(row.command for row in reportable(task) if row.command not in _WAYS_OUT)
    reports = [command_line(task, name, _arguments(task, name, target)) for name in names]
    # These two do the step instead of reporting it.
    is_ours_to_do = reports and task.state in ("verify", "merge") and not task.awaits_pull_request()
    return reports + ([command_line(task, task.state)] if is_ours_to_do and not task.branch else [])


def command_line(task: Task, name: str, arguments: str = "") -> str:
    return f"git grind {name} --id{'=' if task.id.startswith('-') else ' '}{shlex.quote(task.id)} {arguments}".rstrip()


def diff_command(task: Task) -> str:
    change = task.change
    if not change:
        return ""
    if change.commit:
        return f"git diff {change.base[:12]} {change.commit[:12]}"
    return f"git -C {shlex.quote(task.worktree or '.')} diff {change.base[:12]}"


def day(seconds: int) -> str:
    return f"{date.fromordinal(date(1970, 1, 1).toordinal() + max(0, min(seconds // 86400, 2_900_000)))}"


def message(task: Task, target: str, hold: str) -> str:
    if task.frozen or task.untrusted:
        return f"Not acted on: {hold}."
    shown = (
        task.state == "idea" or task.block or hold == "waits for a person" or task.claim or not task.is_open
    )
    parts = (
        "" if shown or not hold else f"On hold: {hold}.",
        task.deferred and f"Waiting: {task.deferred}.",
        _step(task, target),
    )
    return "\n".join(part for part in parts if part)


def _arguments(task: Task, name: str, target: str) -> str:
    if name == "verified":
        return " ".join(f"--{check} <ok|error>" for check in task.gate("verification").checks)
    if name == "implementation review human approved":
        return this_change(task)
    if name == "approve":
        return f"--slice {shlex.quote(next(iter(task.slices.unapproved)))}"
    if name == "slice complete":
        return f"--slice {shlex.quote(task.next_slice)} --notes <notes>"
    if name == "merged":
        return f"--target {shlex.quote(target)}"
    needs_rounds = name == "unblocked" and task.block and task.block.loop
    return _ARGUMENTS.get(name, "") + (" --rounds <n>" if needs_rounds else "")


def _step(task: Task, target: str) -> str:
    place = f" in {task.worktree} on branch {task.branch}" if task.branch else ""
    match task.state:
        case "idea":
            return f"No runner takes an idea. To plan it: {command_line(task, 'plan')}\nTo run it: git grind note run {shlex.quote(task.id)}"
        case "specify":
            rejections = [
                objections(review) for review in task.specification_reviews.values() if not review.approved
            ]
            step = "Write a plan for the task and report it. Add --agent-review or --human-review to have it reviewed."
            return "\n".join((*(f"The last plan was rejected:\n{text}" for text in rejections), step))
        case "specification_review" if task.needs_agent_spec_review():
            return f"Have {_reviewer(task, 'agent_spec_review')} review this plan, and report its verdict.\n{task.plan}"
        case "specification_review":
            return f"A person must approve or reject this plan. Agents: stop here and ask.\n{task.plan}"
        case "implement" if task.awaits_slice_approval():
            return "A person must approve the next slice. Agents: stop here and ask."
        case "implement" if task.next_slice:
            return (
                f"Implement slice {task.next_slice}, commit it and report it, or leave it to: git grind run"
            )
        case "implement":
            return _implement(task)
        case "verify":
            return f"Run {_checks(task)}{place} and report the result, or have it run: {command_line(task, 'verify')}"
        case "automated_review":
            reviewer = _reviewer(task, "agent_review")
            return f"Have {reviewer} review the change against the task, and report its verdict.\nThe change: {diff_command(task)}"
        case "commit":
            return f"Commit the work{place} as it is, staging files by path, in a new commit. Then report it."
        case "human_review":
            return _human_review(task)
        case "merge" if task.awaits_pull_request():
            return f"It completes when its pull request is merged into {target} and that is pulled."
        case "merge" if task.branch:
            return f"Merge {task.branch} into {target}, then report it."
        case "merge":
            return f"It is ready to land on {target}: {command_line(task, 'merge')}"
        case "blocked" if task.block:
            output = (
                task.verification.output if task.verification and task.block.loop == "verification" else ""
            )
            return (
                f"Blocked at {task.block.stage}: {task.block.reason}\n{output}".rstrip()
                + "\nA person must unblock or abandon it."
            )
        case "completed" if task.landing:
            landing = task.landing
            bypassed = f" It bypassed: {', '.join(landing.bypassed)}." if landing.bypassed else ""
            return f"Landed on {landing.target} as {landing.commit[:12]} on {day(landing.at)}.{bypassed} {_again(task)}"
        case "abandoned":
            how = f"Deleted on {day(task.updated_at)}." if task.deleted else f"Abandoned: {task.abandoned}."
            return f"{how} {_again(task)}"
    return _fix(task, place)


def this_change(task: Task) -> str:
    return f"--change {shlex.quote(task.change.id[:8])}" if task.change else ""


def _again(task: Task) -> str:
    return f"To run it again: {command_line(task, 'reopen')}"


def _implement(task: Task) -> str:
    parts = [
        "Implement the task on a branch of its own and report it, or leave it to: git grind run",
        "Ask for checks with --unit, --integration, --end-to-end or --linters, and reviews with --agent-review or --human-review.",
        task.plan and f"Plan:\n{task.plan}",
        task.last_failure and f"Last attempt: {task.last_failure}",
    ]
    return "\n".join(part for part in parts if part)


def _checks(task: Task) -> str:
    gate = task.gate("verification")
    return (
        f"the checks ({', '.join(gate.checks) or gate.command})"
        if gate.checks or gate.command
        else "the checks"
    )


def _reviewer(task: Task, gate: GateName) -> str:
    return (
        "a subagent with a clean context"
        if task.gate(gate).use_subagent
        else "a reviewer that did not write it"
    )


def _human_review(task: Task) -> str:
    change, result, review = task.change, task.verification, task.reviews.get("agent")
    parts = [
        "A person must approve or reject this change. Agents: stop here and ask.",
        change and change.no_change and f"The agent says that no change is needed: {change.no_change}",
        change and change.edits_settings and "It changes git grind's own settings in .grind/.",
        f"Verification: {'passed' if result and result.passed else 'none'}{' (as reported)' if result and result.reported else ''}",
        review and task.approved_by("agent") and f"Agent review: approved. {review.summary}".rstrip(),
        f"The change: {diff_command(task)}",
        f"To approve: {command_line(task, 'approve', this_change(task))}",
    ]
    return "\n".join(part for part in parts if isinstance(part, str) and part)


def _fix(task: Task, place: str) -> str:
    gate = FIXES[task.state]
    who = " Have a subagent do the fixing." if task.gate(gate).fix_in_subagent else ""
    if task.awaits_rework_order():
        step = f"Auto-fix is off: ask a person before fixing this{place}. Then run {_checks(task)} and report the result."
    else:
        step = f"Fix this{place}, then run {_checks(task)} and report the result."
    return f"{step}{who}\n{what_to_fix(task)}"


def what_to_fix(task: Task) -> str:
    if task.slices.pending:
        return task.slices.failure
    gate, result = FIXES.get(task.state), task.verification
    if gate == "verification" and result:
        failed = result.command or ", ".join(
            name for name, outcome in result.checks.items() if outcome != "ok"
        )
        return f"Failed: {failed}\n{result.output}".rstrip()
    review = task.reviews.get("agent" if gate == "agent_review" else "human")
    return f"The {review.reviewer} review found:\n{objections(review)}" if gate and review else ""


def objections(review: Review) -> str:
    return "\n".join(
        filter(None, (review.summary, *(f"- {finding.describe()}" for finding in review.findings)))
    )
