"""The note on a landed commit."""

from gitstate.model.task import Task
from gitstate.model.text import flat
from gitstate.model.values import NewTests

NEW_TESTS: dict[NewTests, str] = {"fail": "fail without the change", "pass": "pass even without the change"}


def describe_evidence(task: Task) -> str:
    if task.landing and task.landing.unproven:
        remark = "Recorded as done by a person; git does not show its change in this commit"
        return f"Task: {flat(task.id)}\n{remark}\n"
    lines = [f"Task: {task.id}"]
    if task.change and task.change.no_change:
        lines.append(f"No change: {task.change.no_change}")
    lines += [f"Summary: {summary}" for summary in task.handover.summaries]
    lines += [f"Concern: {concern}" for concern in task.handover.concerns]
    lines += [f"Verification: {_verification(task)}", *describe_tests(task)]
    approvals = [review for review in task.reviews.values() if task.approved_by(review.reviewer)]
    for review in approvals:
        summary = f": {review.summary}" if review.summary else ""
        lines.append(f"Review: approved by {review.reviewer} {review.name}{summary}")
    if not approvals:
        lines.append("Review: none")
    if task.landing and task.landing.bypassed:
        lines.append(f"Bypassed: {', '.join(task.landing.bypassed)}")
    lines += [f"Screen: let through by {waiver.by}: {waiver.finding.message}" for waiver in task.waivers]
    if task.set_aside:
        lines.append(f"Set aside: {', '.join(task.set_aside)}")
    if task.sandbox:
        lines.append(f"Sandbox: {task.sandbox}")
    if task.sessions:
        lines += [
            f"Agent: {', '.join(task.agents)}",
            f"Sessions: {task.sessions}",
            f"Usage: {task.usage.describe()}",
        ]
    # One line each, so that nobody's text can pass for a line of ours.
    return "".join(f"{flat(line)}\n" for line in lines)


def _verification(task: Task) -> str:
    result = task.verification
    if not (result and result.passed and task.change and result.content == task.change.content):
        return "unverified"
    if result.reported:
        return f"reported as passed ({', '.join(result.checks) or 'no checks'}), not run by git grind"
    remarks = {
        "with the commits that landed on top of it": result.batch,
        "flaky: it failed once first": result.flaky,
    }
    outcome = "weakened" if task.has_weakened_check() else "passed"
    return ", ".join(
        (f"{outcome} ({result.command})", *(text for text, applies in remarks.items() if applies))
    )


def describe_tests(task: Task) -> list[str]:
    """What is known about the tests of the change as it stands, a line for each fact."""
    result, audit, change = task.verification, task.audit, task.change
    lines = []
    if result and result.counts and change and result.content == change.content:
        lines.append(f"Tests: {result.counts.ran} ran, {result.counts.skipped} skipped")
    if audit:
        lines += [f"Weakened check: {item}" for item in audit.weakened]
    if audit and change and audit.change == change.id:
        lines += [f"Edited tests: {item}" for item in audit.remarks]
        if audit.new_tests:
            lines.append(f"New tests: {NEW_TESTS[audit.new_tests]}")
    return lines
