"""Commit messages."""

import re
import textwrap

from msgspec import Struct

from gitstate.model.task import Task
from gitstate.model.text import safe

TASK_TRAILER, PLAN_TRAILER, SLICE_TRAILER = "Grind-Task", "Grind-Plan", "Grind-Slice"
TYPES = ("feat", "fix", "docs", "style", "refactor", "perf", "test", "build", "ci", "chore", "revert")
MAX_SUMMARY = 72
_OUR_TRAILER = re.compile(r"(?im)^[ \t]*grind-[\w-]*[ \t]*:.*\n?")
_CONVENTIONAL = re.compile(rf"(?:{'|'.join(TYPES)})(?:\([a-z0-9-]+\))?!?: \S")
_NOT_IMPERATIVE = re.compile(r"(?:add|creat|fix|implement|updat)(?:s|es|ed|ing)\b")


class Proposal(Struct, frozen=True):
    """The parts of a commit message."""

    type: str = ""
    scope: str = ""
    summary: str = ""
    what: str = ""
    why: str = ""


def faults(proposal: Proposal) -> list[str]:
    """How a proposal falls short of the conventional style."""
    summary, texts = proposal.summary, (proposal.what, proposal.why)
    rules = {
        f"type must be one of {', '.join(TYPES)}": proposal.type in TYPES,
        "scope must be lower-case letters, digits and hyphens": re.fullmatch(r"[a-z0-9-]+", proposal.scope),
        f"summary must be one line of 1 to {MAX_SUMMARY} characters": 0 < len(summary) <= MAX_SUMMARY
        and summary.isprintable(),
        "summary must be lower case": summary == summary.lower(),
        "summary must not end in punctuation": not summary.endswith((".", "!", "?")),
        "summary must be imperative: 'add', not 'added'": not _NOT_IMPERATIVE.match(summary),
        "what and why must both be given": all(text.strip() for text in texts),
        "what and why must not hold 'What:' or 'Why:' lines": not any(
            re.search(r"(?m)^(?:What|Why):", t) for t in texts
        ),
        "only git grind writes Grind-* trailers": not any(map(_OUR_TRAILER.search, (summary, *texts))),
    }
    return [rule for rule, holds in rules.items() if not holds]


def from_proposal(proposal: Proposal) -> str:
    scope = f"({proposal.scope})" if proposal.scope else ""
    prefix = f"{proposal.type}{scope}: " if proposal.type else ""
    parts = [_line(prefix + proposal.summary)]
    parts += [
        f"{label}:\n{_wrapped(text)}"
        for label, text in (("What", proposal.what), ("Why", proposal.why))
        if text
    ]
    return "\n\n".join(parts)


def from_title(title: str, *, conventional: bool) -> str:
    line = _line(title)
    if not conventional or _CONVENTIONAL.match(line):
        return line
    summary = line.lower()[:MAX_SUMMARY].rstrip(".!? ") or "complete a task"
    return f"chore: {summary}" + (f"\n\n{_wrapped(line)}" if len(line) > MAX_SUMMARY else "")


def trailers_of(task: Task) -> dict[str, str]:
    """A checkpoint must not read as the whole task."""
    if task.next_slice:
        return {PLAN_TRAILER: task.id, SLICE_TRAILER: task.next_slice}
    return {TASK_TRAILER: task.id}


def with_trailers(message: str, trailers: dict[str, str]) -> str:
    """Nobody else's text can pass for one of ours."""
    subject, _, body = safe(message).strip().partition("\n")
    subject = f'"{subject}"' if _OUR_TRAILER.match(subject) else subject
    text = f"{subject}\n{_OUR_TRAILER.sub('', body[:20_000])}".strip()
    ends_in_trailers = re.search(r"\n\n(?:[\w-]+: .+\n)+\Z", text + "\n")
    return (
        text
        + ("\n" if ends_in_trailers else "\n\n")
        + "".join(f"{name}: {value}\n" for name, value in trailers.items())
    )


def _line(text: str) -> str:
    return " ".join(text.split())[:500]


def _wrapped(text: str) -> str:
    return "\n".join(textwrap.fill(line, 72, break_on_hyphens=False) for line in text[:8000].splitlines())
