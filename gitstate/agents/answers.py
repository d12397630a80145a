"""Reads the structured part of an agent's answer."""

import re
from collections.abc import Iterator
from typing import Literal

import msgspec
from msgspec import Struct

from gitstate.agents.events import field, text
from gitstate.model.messages import Proposal

_OPENING_FENCE = re.compile(r"```[ \t]*json$", re.IGNORECASE)
_LINE_NUMBER = re.compile(r"[1-9][0-9]{0,8}(?![0-9])")

Verdict = Literal["approve", "changes_requested", "comment"]


class WorkAnswer(Struct, frozen=True):
    commit: Proposal | None = None
    blocked: str = ""
    no_change: str = ""


class AnswerFinding(Struct, frozen=True):
    file: str = ""
    line: int | None = None
    message: str = ""
    severity: str = ""
    suggestion: str = ""


class ReviewAnswer(Struct, frozen=True):
    verdict: Verdict
    summary: str = ""
    findings: tuple[AnswerFinding, ...] = ()
    commit: Proposal | None = None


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
    return WorkAnswer(_proposal(value), _part(value, "blocked"), _part(value, "no_change"))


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
    return ReviewAnswer(verdict, _part(value, "summary"), findings, _proposal(value))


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
