"""What a pull request says, and what kind of change it is."""

import re
import textwrap
from collections.abc import Iterable, Sequence

from gitstate.agents.prompt import quoted, section
from gitstate.forges.project import marker
from gitstate.model.evidence import describe_evidence, describe_tests
from gitstate.model.guidance import command_line
from gitstate.model.handover import Round
from gitstate.model.messages import TASK_TRAILER, TYPES
from gitstate.model.text import clip, flat
from gitstate.runner.job import Job
from gitstate.runner.landing import transplant
from gitstate.runner.stages.diffs import diffstat
from gitstate.store.slices import read_slices

_LONGEST_TITLE = 256
_LONGEST_PART = 2300
"""So that all parts fit in a message, and no cut leaves a fence open."""
_LONGEST_FINDING = 400
_WIDTH = 100
_TYPE = re.compile(rf"({'|'.join(TYPES)})(?:\([^)]*\))?!?: ")


def title(job: Job) -> str:
    return job.run.store.redact(_message(job).partition("\n")[0])[:_LONGEST_TITLE]


def category(job: Job) -> str:
    """The kind of change, by the type in its subject. Empty unless that is a Conventional Commit's."""
    found = _TYPE.match(_message(job))
    return "" if not found else "feature" if found[1] == "feat" else found[1]


def mark(job: Job) -> str:
    """Shows that we opened a request, and for which life of the task. A person's may have the trailer too."""
    reopenings = len(list(job.run.store.index.applied(job.task.key, "reopened")))
    return marker(f"{job.task.key} {reopenings}")


def body(job: Job) -> str:
    """Ours from its mark to its trailer. All that an agent or a task's author wrote is in fences."""
    task, change, message = job.task, job.change, _message(job)
    slices = [item.slice for item in read_slices(job.run.store, task) if item.status == "completed"]
    evidence = describe_evidence(task).splitlines()
    problem = _paragraph(message, "Why") or task.definition.description or task.definition.title
    fix = (
        (change.no_change and f"No change is needed: {change.no_change}")
        or _paragraph(message, "What")
        or _plain_body(message)
        or "".join(task.handover.summaries[:1])
        or task.plan
        or title(job)
    )
    parts = {
        "Problem": problem.splitlines(),
        "Fix": fix.splitlines(),
        "Summary": () if flat(task.handover.summary) in flat(fix) else task.handover.summaries,
        "Concerns": [f"- {concern}" for concern in task.handover.concerns],
        "Tests": [
            *(x for x in evidence if x.startswith(("Verification:", "Review:"))),
            *describe_tests(task),
        ],
        "Deploy": [f"- {part.approval.reason}" for part in slices if part.approval.reason],
        "Cost": [line for line in evidence if line.startswith(("Agent:", "Sessions:", "Usage:"))],
    }
    sections = (
        mark(job),
        f"Closes #{task.definition.issue}." if task.definition.issue else "",
        *(section(name, _verbatim(job, lines)) for name, lines in parts.items()),
        section(
            "Scope", quoted(clip(diffstat(job.run.repository, change.base, change.commit), _LONGEST_PART))
        ),
    )
    return transplant.with_trailers(job, "\n\n".join(filter(None, sections)))


def renewed(job: Job, old: str) -> str:
    """The body as it should be now. What people wrote around our part stays, as does a body of theirs."""
    ours = rf"(?ms){re.escape(mark(job))}.*?^{TASK_TRAILER}: {re.escape(job.task.id)}(?=\r?$)"
    return re.sub(ours, lambda _: body(job).rstrip("\n"), old, count=1)


def reply(job: Job, rounds: Sequence[Round], head: str) -> str:
    """The comment that follows rework: each finding, with what its fixer answered."""
    asked = [review for review in job.task.reviews.values() if review.reviewer == "human"]
    is_same = any(review.change == job.change.id and not review.approved for review in asked)
    opening = "Nothing was changed." if is_same else f"Reworked in {head}."
    lines = [line for item in rounds for line in item.describe(_LONGEST_FINDING).splitlines()]
    summary = _verbatim(job, job.task.handover.summaries)
    return "\n\n".join(
        filter(None, (opening, _verbatim(job, lines), section("The change as it stands", summary)))
    )


def blocked(job: Job) -> str:
    """The comment that says why nothing more happens."""
    assert job.task.block
    reason, command = job.task.block.reason.splitlines(), [command_line(job.task, "get")]
    return (
        f"Work on this request has stopped:\n\n{_verbatim(job, reason)}\n\n"
        f"This shows how to go on:\n\n{_verbatim(job, command)}"
    )


def _verbatim(job: Job, lines: Iterable[str]) -> str:
    """In a fence, where a tag hides nothing, a name calls nobody and "does not fix #1" closes no issue."""
    text = job.run.store.redact("\n".join(map(flat, lines)))
    wrapped = (
        textwrap.fill(line, _WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
        for line in text.strip().splitlines()
    )
    return quoted(clip("\n".join(wrapped), _LONGEST_PART))


def _plain_body(message: str) -> str:
    """The paragraphs between the subject and the trailers, unless they have labels."""
    paragraphs = message.strip().split("\n\n")[1:]
    if _paragraph(message, "Why"):
        return ""
    return "\n\n".join(text for text in paragraphs if f"{TASK_TRAILER}: " not in text)


def _message(job: Job) -> str:
    if job.run.settings.squash:
        return job.run.repository.message(job.change.commit)
    return transplant.squash_message(job)


def _paragraph(message: str, label: str) -> str:
    found = re.search(rf"(?ms)^{label}:\n(.*?)(?=^Why:$|^{TASK_TRAILER}: |\Z)", message)
    return found[1] if found else ""
