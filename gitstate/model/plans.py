"""A plan as its author wrote it: reading one, and the text that is kept with its task."""

from collections.abc import Iterable
from functools import cache
from typing import Any, get_args, get_origin

import msgspec
from msgspec import Struct
from msgspec.structs import FieldInfo, replace

from gitstate.errors import GrindError
from gitstate.model.slices import Slice

MAX_BYTES = 5 * 2**20
"""Leaves room for the encoding within one log entry."""
MAX_SLICES = 10_000
MAX_ITEMS = 10_000
MAX_FIELD = 16_384
MAX_PLAN_TEXT = 200_000
MAX_DEPTH = 50
_MOST_LISTED = 200
_JSON_NAMES = {str: "text", bool: "true or false", list: "a list", dict: "an object"}


class Plan(Struct, frozen=True):
    """How a task is to be done: a summary, and perhaps a brief and the slices that the work is cut into."""

    summary: str
    slices: tuple[Slice, ...] = ()
    brief: str = ""
    global_invariants: tuple[str, ...] = ()
    open_questions: tuple[str, ...] = ()
    unknown_fields: tuple[str, ...] = ()
    """Not authored: where the plan had fields that mean nothing to us."""

    @property
    def text(self) -> str:
        """What every session on the task is told."""
        invariants = self.global_invariants and f"Every slice keeps these:\n{bullets(self.global_invariants)}"
        return "\n\n".join(part for part in (self.summary, self.brief, invariants) if part)


def read_plan(value: object) -> Plan:
    """Makes a plan of decoded JSON. It checks the shape alone, and names every fault in it."""
    if _is_too_deep(value):
        raise refusal([f"it is nested too deeply; the limit is {MAX_DEPTH} levels"])
    reader = _Reader()
    plan: Plan | None = reader.read(Plan, value, "")
    if plan and len(plan.text) > MAX_PLAN_TEXT:
        reader.faults.append(f"summary, brief and invariants come to over {MAX_PLAN_TEXT:,} characters")
    if plan is None or reader.faults:
        raise refusal(reader.faults)
    return replace(plan, unknown_fields=tuple(reader.unknown))


def refusal(faults: list[str]) -> GrindError:
    more = [f"and {len(faults) - _MOST_LISTED:,} more"] if len(faults) > _MOST_LISTED else []
    return GrindError(f"the plan is refused:\n{bullets([*faults[:_MOST_LISTED], *more])}")


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        parents = (
            item.values() if isinstance(item, dict) else item
            for item in level
            if isinstance(item, dict | list)
        )
        level = [child for children in parents for child in children]
    return bool(level)


class _Reader:
    """Converts JSON to a plan. It collects every fault, where `msgspec.convert` stops at the first."""

    def __init__(self) -> None:
        self.faults: list[str] = []
        self.unknown: list[str] = []

    def read(self, kind: Any, value: object, where: str) -> Any:
        expected = list if get_origin(kind) is tuple else kind if kind in (str, bool) else dict
        if not isinstance(value, expected):
            found = _JSON_NAMES.get(type(value), "null" if value is None else "a number")
            self.faults.append(f"{where or 'a plan'} must be {_JSON_NAMES[expected]}, not {found}")
            return None
        if isinstance(value, dict):
            return self._object(kind, value, where)
        if isinstance(value, list):
            return self._list(get_args(kind)[0], value, where)
        return self._text(value, where) if isinstance(value, str) else value

    def _object(self, kind: Any, value: dict[str, object], where: str) -> object:
        fields, prefix, faults_before = _authored_fields(kind), where and f"{where}.", len(self.faults)
        self.unknown += [prefix + name for name in value if name not in fields]
        parts = {}
        for name, field in fields.items():
            given = _as_text(name, value.get(name))
            if given is not None:
                parts[name] = self.read(field.type, given, prefix + name)
            if field.required and (given is None or parts[name] == ""):
                self.faults.append(f"{prefix}{name} is {'missing' if given is None else 'empty'}")
        return kind(**parts) if len(self.faults) == faults_before else None

    def _list(self, kind: Any, value: list[object], where: str) -> tuple[object, ...]:
        limit = MAX_SLICES if kind is Slice else MAX_ITEMS
        if len(value) > limit:
            self.faults.append(f"{where} has {len(value):,} items; the limit is {limit:,}")
            return ()
        items = (self.read(kind, item, f"{where}[{number}]") for number, item in enumerate(value))
        return tuple(item for item in items if item)

    def _text(self, value: str, where: str) -> str:
        if len(value) > MAX_FIELD and where not in ("summary", "brief"):
            self.faults.append(f"{where} is longer than the limit of {MAX_FIELD:,} characters")
        if "\0" in value:
            self.faults.append(f"{where} holds a NUL character")
        return value.strip()


@cache
def _authored_fields(kind: type[Struct]) -> dict[str, FieldInfo]:
    return {field.name: field for field in msgspec.structs.fields(kind) if field.name != "unknown_fields"}


def _as_text(name: str, value: object) -> object:
    """A brief may be written as an object of headings, and a step as an object of details."""
    if name == "brief" and isinstance(value, dict):
        return "\n\n".join(
            f"{heading}:\n{bullets(map(str, part)) if isinstance(part, list) else part}"
            for heading, part in value.items()
            if part
        )
    if name == "steps" and isinstance(value, list):
        return [
            "; ".join(f"{label}: {part}" for label, part in step.items()) if isinstance(step, dict) else step
            for step in value
        ]
    return value
