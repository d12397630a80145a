"""Reads the structured part of an agent's answer."""

import re
from collections.abc import Iterator
from typing import Literal

import msgspec
from msgspec import Struct

from gitstate.agents.events import field, text
from gitstate.model.handover import Lesson, Reply
from gitstate.model.messages import Proposal

_OPENING_FENCE = re.compile(r"```[ \t]*json$", re.IGNORECASE)
_LINE_NUMBER = re.compile(r"[1-9][0-9]{0,8}(?![0-9])")
_NUMBERED = re.compile(r"(?:finding |lesson )?#?(\d{1,4})\.?", re.IGNORECASE)

Verdict = Literal["approve", "changes_requested", "comment"]


class FollowUp(Struct, frozen=True):
    """Work that a session noticed outside its task."""

    title: str
    details: str = ""


class WorkAnswer(Struct, frozen=True):
    """What a working session answered. A part that cannot be read is left out."""

    commit: Proposal | None = None
    blocked: str = ""
    no_change: str = ""
    needs_plan: str = ""
    summary: str = ""
    concerns: tuple[str, ...] = ()
    replies: tuple[Reply, ...] = ()
    lessons: tuple[Lesson, ...] = ()
    follow_ups: tuple[FollowUp, ...] = ()
    prose: str = ""
    """What it said besides. The end of that stands in for a summary."""


class AnswerFinding(Struct, frozen=True):
    """One finding, in the form that a reviewing agent writes it."""

    file: str = ""
    line: int | None = None
    message: str = ""
    severity: str = ""
    suggestion: str = ""


class ReviewAnswer(Struct, frozen=True):
    """What a reviewing session answered: a verdict, findings, and perhaps a commit message."""

    verdict: Verdict
    summary: str = ""
    findings: tuple[AnswerFinding, ...] = ()
    commit: Proposal | None = None
    wrong_lessons: tuple[str, ...] = ()
    """Their numbers in the prompt."""


def structured(answer: str, prompt: str) -> object | None:
    """The last fenced json block not copied from the prompt, or the whole answer if that is JSON.

    A broken last block gives None. An earlier one may be a draft or a quotation, and never stands in.
    """
    examples = list(_fenced_blocks(prompt))
    values = [value for example in examples if (value := _decode(example)) is not None]
    for block in reversed(list(_fenced_blocks(answer)) or [answer]):
        if block not in examples and (value := _decode(block)) not in values:
            return value
    return None


def read_work_answer(answer: str, prompt: str) -> WorkAnswer:
    value = structured(answer, prompt)
    replies = (Reply(_part(x, "text"), _label(x.get("finding"))) for x in _items(value, "replies", "text"))
    lessons = (Lesson(_part(x, "text"), _part(x, "file")) for x in _items(value, "lessons", "text"))
    follow_ups = (
        FollowUp(_part(x, "title"), _part(x, "details")) for x in _items(value, "follow_ups", "title")
    )
    return WorkAnswer(
        _proposal(value),
        blocked=_unless_nothing(_part(value, "blocked")),
        no_change=_unless_nothing(_part(value, "no_change")),
        needs_plan=_unless_nothing(_part(value, "needs_plan")),
        summary=_part(value, "summary"),
        concerns=tuple(
            filter(_unless_nothing, (_part(x, "text") for x in _items(value, "concerns", "text")))
        ),
        replies=tuple(replies),
        lessons=tuple(lesson for lesson in lessons if lesson.file),
        follow_ups=tuple(follow_ups),
        prose="" if _decode(answer) is not None else _prose(answer, prompt),
    )


def read_review(answer: str, prompt: str) -> ReviewAnswer | None:
    value = structured(answer, prompt)
    try:
        verdict = msgspec.convert(_part(value, "verdict").lower(), Verdict)
        entries = msgspec.convert(field(value, "findings") or [], list[dict[str, object] | str])
    except msgspec.ValidationError:
        return None
    findings = tuple(map(_finding, entries))
    if not all(finding.message for finding in findings):
        return None
    wrong = tuple(filter(None, map(_label, _listed(value, "wrong_lessons"))))
    return ReviewAnswer(verdict, _part(value, "summary"), findings, _proposal(value), wrong)


def _prose(answer: str, prompt: str) -> str:
    """Without JSON, and without what was copied from the prompt."""
    copied, lines, is_in_block = set(map(str.strip, prompt.split("\n"))), [], False
    for line in map(str.strip, answer.replace("\0", "").split("\n")):
        if _OPENING_FENCE.search(line):
            is_in_block = True
            lines.append(_OPENING_FENCE.sub("", line))
        elif is_in_block:
            is_in_block = not line.endswith("```")
        elif line not in copied:
            lines.append(line)
    return "\n".join(filter(None, lines))


def _listed(value: object, key: str) -> list[object]:
    """One item may stand for a list of one."""
    given = field(value, key)
    return given if isinstance(given, list) else [given]


def _items(value: object, key: str, main: str) -> Iterator[dict[str, object]]:
    """The objects in a list that have their `main` field. A text stands for an object with only that."""
    for item in _listed(value, key):
        entry = item if isinstance(item, dict) else {main: item}
        if _part(entry, main):
            yield entry


def _label(value: object) -> str:
    """What names an item of a numbered list: 2 and "#2" alike."""
    label = str(value).replace("\0", "").strip() if type(value) in (str, int) else ""
    return number[1] if (number := _NUMBERED.fullmatch(label)) else label


def _unless_nothing(words: str) -> str:
    """Models fill in fields that they have no use for."""
    return "" if words.lower().rstrip(".") in ("none", "n/a", "null", "false", "no") else words


def _fenced_blocks(document: str) -> Iterator[str]:
    """No line of JSON can end in a backtick, so fences inside its strings do no harm."""
    lines: list[str] | None = None
    for line in map(str.strip, document.split("\n")):
        if _OPENING_FENCE.search(line):
            lines = []
        elif lines is not None:
            lines.append(line.rstrip("`"))
            if line.endswith("```"):
                yield "\n".join(lines)
                lines = None
    if lines is not None:
        yield "\n".join(lines)


def _decode(source: str) -> object | None:
    try:
        value: object = msgspec.json.decode(source)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None
    return value


def _part(value: object, key: str) -> str:
    """Git and the environment cannot carry a NUL."""
    return text(value, key).replace("\0", "").strip()


def _proposal(value: object) -> Proposal | None:
    parts = [_part(field(value, "commit"), name) for name in Proposal.__struct_fields__]
    return Proposal(*parts) if any(parts) else None


def _finding(entry: dict[str, object] | str) -> AnswerFinding:
    if isinstance(entry, str):
        entry = {"message": entry}
    given = entry.get("line")
    line = _LINE_NUMBER.match(str(given)) if isinstance(given, str | int | float) else None
    parts = {name: _part(entry, name) for name in ("file", "message", "severity", "suggestion")}
    return AnswerFinding(line=int(line[0]) if line else None, **parts)
