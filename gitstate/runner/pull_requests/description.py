"""What a pull request says, and what kind of change it is."""

import re
import textwrap
from collections.abc import Iterable

from gitstate.agents.prompt import quoted, section
from gitstate.model.evidence import describe_evidence, describe_tests
from gitstate.model.messages import TASK_TRAILER, TYPES
from gitstate.model.plans import bullets
from gitstate.model.text import flat
from gitstate.runner.job import Job
from gitstate.runner.landing import transplant
from gitstate.runner.stages.diffs import diffstat
from gitstate.store.slices import read_slices

_LONGEST_TITLE = 256
_LONGEST_PART = 3000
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
    return f"<!-- git grind {job.task.key} {reopenings} -->"


def body(job: Job) -> str:
    task, change, message = job.task, job.change, _message(job)
    slices = [item.slice for item in read_slices(job.run.store, task) if item.status == "completed"]
    evidence = describe_evidence(task).splitlines()
    fix = (
        (change.no_change and f"No change is needed: {change.no_change}")
        or _paragraph(message, "What")
        or _plain_body(message)
        or _verbatim(job, task.handover.summaries[:1])
        or task.plan
        or title(job)
    )
    issue = task.definition.issue  # Its own text stays there: here, a "fixes #1" in it would take effect.
    asked = "" if issue else task.definition.description or task.definition.title
    parts = {
        "Problem": _paragraph(message, "Why") or asked,
        "Fix": fix,
    }
    is_summed_up = flat(task.handover.summary) in flat(fix)
    verdicts = bullets(line for line in evidence if line.startswith(("Verification:", "Review:")))
    approvals = bullets(part.approval.reason for part in slices if part.approval.reason)
    sections = (
        f"Closes #{issue}." if issue else "",
        *(section(name, _fitted(job, text)) for name, text in parts.items()),
        section("Summary", "" if is_summed_up else _verbatim(job, task.handover.summaries)),
        section("Concerns", _verbatim(job, (f"- {concern}" for concern in task.handover.concerns))),
        section("Tests", f"{_fitted(job, verdicts)}\n\n{_verbatim(job, describe_tests(task))}"),
        section("Deploy", _fitted(job, approvals)),
        section("Scope", quoted(diffstat(job.run.repository, change.base, change.commit))),
    )
    return transplant.with_trailers(job, "\n\n".join(filter(None, (mark(job), *sections))))


def _fitted(job: Job, text: str) -> str:
    return job.run.store.redact(text)[:_LONGEST_PART]


def _verbatim(job: Job, lines: Iterable[str]) -> str:
    """In a fence, where a tag hides nothing, a name calls nobody and "does not fix #1" closes no issue."""
    wrapped = (
        textwrap.fill(
            job.run.store.redact(flat(line)),
            _WIDTH,
            subsequent_indent="  ",
            break_long_words=False,
            break_on_hyphens=False,
        )
        for line in lines
    )
    return quoted("\n".join(wrapped))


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
