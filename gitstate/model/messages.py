"""Commit messages."""

import re
import textwrap
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from gitstate.model.task import Task
from gitstate.model.text import safe, shortened

TASK_TRAILER, PLAN_TRAILER, SLICE_TRAILER = "Grind-Task", "Grind-Plan", "Grind-Slice"
TYPES = ("feat", "fix", "docs", "style", "refactor", "perf", "test", "build", "ci", "chore", "revert")
MAX_SUMMARY = 72
_OUR_TRAILER = re.compile(r"(?im)^[ \t]*grind-[\w-]*[ \t]*:.*\n?")
_CONVENTIONAL = re.compile(rf"(?:{'|'.join(TYPES)})(?:\([a-z0-9-]+\))?!?: \S")
_ANY_CONVENTIONAL = re.compile(rf"^(?:{'|'.join(TYPES)})(?:\([^)]+\))?!?: (?=\S)")
_AREA = re.compile(r"[\w/.,-]+: ")
_REQUEST_NUMBER = re.compile(r" \(#\d+\)$")
_ROUTINE = re.compile(
    r"(?i)(?:\S+: )?(?:(?:release |version )?v?\d+(?:\.\d+)+\S*$|bump \S+ from |update dependency )"
    r"|\[pre-commit\.ci\]|\w+\(deps(?:-dev)?\): "
)
_FEWEST_SUBJECTS = 3
_EXAMPLES = 5
_NOT_IMPERATIVE = re.compile(r"(?:add|creat|fix|implement|updat)(?:s|es|ed|ing)\b")


class Proposal(Struct, frozen=True):
    """The parts of a commit message."""

    type: str = ""
    scope: str = ""
    summary: str = ""
    what: str = ""
    why: str = ""


class Style(Struct, frozen=True):
    """How a repository writes its commit messages."""

    form: Literal["conventional", "plain", "unknown"] = "unknown"
    is_capitalised: bool = False
    has_prefixes: bool = False
    """Whether subjects often start with an area and a colon."""
    examples: tuple[str, ...] = ()


def style_of(history: Sequence[str], asked: str) -> Style:
    """The style to write commit messages in.

    From the latest subjects, newest first. `asked` is the setting: auto, plain or conventional.
    """
    subjects = [shortened(subject, 100) for subject in history if subject.strip()]
    conventional = [subject for subject in subjects if _ANY_CONVENTIONAL.match(subject)]
    is_known = len(subjects) >= _FEWEST_SUBJECTS
    if asked == "conventional":
        return Style("conventional")
    if asked == "auto" and not is_known:
        return Style()
    if asked == "auto" and 2 * len(conventional) > len(subjects):
        return Style("conventional", examples=_examples(conventional))
    plain = [subject for subject in subjects if subject not in conventional]
    return Style(
        "plain",
        4 * sum(subject[0].isupper() for subject in plain) >= 3 * len(plain) > 0,
        4 * sum(bool(_AREA.match(subject)) for subject in plain) > len(plain),
        _examples(plain) if is_known else (),
    )


def _examples(subjects: Sequence[str]) -> tuple[str, ...]:
    """Releases and the updates that bots make are no model, and an agent would invent a request's number."""
    bare = (_REQUEST_NUMBER.sub("", subject) for subject in subjects)
    return tuple(subject for subject in bare if not _ROUTINE.match(subject))[:_EXAMPLES]


def in_style(proposal: Proposal, style: Style) -> str:
    if style.form != "plain" and (proposal.type or style.form == "conventional"):
        return from_proposal(proposal)
    subject = _line(proposal.summary)
    if style.form == "plain" and not style.has_prefixes:
        subject = _ANY_CONVENTIONAL.sub("", subject)
    first, space, rest = subject.partition(" ")
    if style.is_capitalised and first.isalpha() and first.islower():  # Not a name such as read_file or iOS.
        subject = first.capitalize() + space + rest
    return "\n\n".join((subject, *(_wrapped(text) for text in (proposal.what, proposal.why) if text)))


def for_no_change(title: str, reason: str, style: Style) -> str:
    """The commit only takes the entry out of the queue, and must not read as the work."""
    if style.form == "conventional":
        subject = "chore: close a task with no change"
        return f"{subject}\n\n{_wrapped(_line(title))}\n\n{_wrapped(reason)}"
    return f"{_line(f'Close with no change: {title}')}\n\n{_wrapped(reason)}"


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
    """The trailers for the task's next commit. A checkpoint must not read as the whole task."""
    if task.next_slice:
        return {PLAN_TRAILER: task.id, SLICE_TRAILER: task.next_slice}
    return {TASK_TRAILER: task.id}


def with_trailers(message: str, trailers: dict[str, str]) -> str:
    """The message with our trailers added, and with any text that could pass for one of them disarmed."""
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
