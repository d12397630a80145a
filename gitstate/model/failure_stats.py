"""What went wrong for a task, sorted into kinds that can be counted."""

import re
from collections.abc import Iterable, Iterator

from gitstate.model import events as e
from gitstate.model.task import Task
from gitstate.model.values import Verification

KINDS = ("verified", "work_refused", "slice_failed", "reviewed", "attempt_failed", "escalated")
_LABEL_LIMIT = 60
_CAUSES = {
    "unreachable service": r"unreachable|connection refused|not (?:connect|reach|resolve host)",
    "unrelated failure": r"unrelated|pre-?existing",
    "invalid verification command": r"command not found|no rule to make target|missing script",
    "timeout": r"timed out|time limit",
    "dependency": r"dependenc|depends on",
}
# As bash and zsh, dash, and make put it.
_NOT_FOUND = re.compile(
    r"command not found: (\S{1,80})|: ([^\s:]{1,80}): (?:command )?not found$"
    r"|^make[^\s:]*: ([^\s:]{1,80}): No such file",
    re.MULTILINE,
)


def is_rework(event: e.Event) -> bool:
    """Whether it sent finished work back."""
    if isinstance(event, e.Reviewed):
        return not event.review.approved
    return isinstance(event, e.SliceFailed) or _failure(event) is not None


def is_failure(event: e.Event) -> bool:
    return is_rework(event) or isinstance(event, e.AttemptFailed | e.Escalated)


def blockers(task: Task, events: Iterable[e.Event]) -> Iterator[str]:
    """Every escalation, and the cap that holds the task now."""
    for event in events:
        if isinstance(event, e.Escalated):
            yield _cause(event.reason) or _label(re.split(r"[:;]|\.\s", event.reason)[0].lower())
    if task.block and task.block.loop:
        known = task.block.loop == "attempts" and _cause(task.block.reason)
        yield known or f"{task.block.stage} ran out" + (" of rounds" if task.block.loop != "attempts" else "")


def failed_checks(event: e.Event) -> list[str]:
    if isinstance(event, e.SliceFailed):
        return ["a slice's own checks"]
    result = _failure(event)
    if result is None:
        return []
    reported = [name for name, verdict in result.checks.items() if verdict == "error"]
    return reported or [_label(result.command) or "a reported check"]


def missing_programs(event: e.Event) -> set[str]:
    result = _failure(event)
    output = event.output if isinstance(event, e.SliceFailed) else result.output if result else ""
    return {"".join(groups) for groups in _NOT_FOUND.findall(output)}


def _failure(event: e.Event) -> Verification | None:
    if isinstance(event, e.Verified | e.WorkRefused) and not event.verification.passed:
        return event.verification
    return None


def _cause(reason: str) -> str:
    return next((name for name, pattern in _CAUSES.items() if re.search(pattern, reason.lower())), "")


def _label(text: str) -> str:
    return " ".join(text.split())[:_LABEL_LIMIT]
