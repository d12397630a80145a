"""Events to and from the plain values that msgpack holds."""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from gitstate.model.events import EVENT_TYPES, Event
from gitstate.model.text import clip

FORMAT_VERSION = 2
READABLE_VERSIONS = (1, 2)
"""Each version only adds to the one before, so they share one reader."""
MAX_TEXT = 256 * 1024
MAX_NUMBER = 2**36
"""So that totals fit in 64 bits, and every time is a date."""
_SHORT_TEXT = 8 * 1024
_FREE_TEXT = dict.fromkeys(("description", "plan"), MAX_TEXT) | dict.fromkeys(
    (
        "title",
        "reason",
        "stage",
        "output",
        "summary",
        "message",
        "suggestion",
        "command",
        "no_change",
        "hold",
    ),
    _SHORT_TEXT,
)
_FREE_TEXT |= dict.fromkeys(
    ("prompt", "goal", "context", "tasks", "commands", "steps", "manual_checks"), _SHORT_TEXT * 4
)
_FREE_TEXT |= dict.fromkeys(("policies", "headings", "labels", "tags", "file", "severity"), _SHORT_TEXT)
_FREE_TEXT |= dict.fromkeys(("concerns", "replies", "lessons"), _SHORT_TEXT)
_FREE_TEXT |= dict.fromkeys(("weakened", "remarks"), 500)

# What cannot be in the fields that reach git, the file system or a session's environment.
_FORBIDDEN = dict.fromkeys(
    ("target", "branch", "queue", "base", "commit", "since", "head"), re.compile(r"[\0- :]|@\{")
)
_FORBIDDEN |= dict.fromkeys(("id", "worktree"), re.compile(r"\0"))
_FORBIDDEN["path"] = re.compile(r"\0|^/|(?:^|/)\.\.(?:/|$)")


def fields_of(event: Event) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(event)
    return fields


def encode(event: Event, redact: Callable[[str], str]) -> dict[str, Any]:
    """An event as the plain values to store. Free text is redacted, then bounded, and so are numbers."""

    def clean(value: Any, limit: int) -> Any:
        if isinstance(value, dict):
            return {
                clean(name, 0): clean(item, limit or _FREE_TEXT.get(name, 0)) for name, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [clean(item, limit) for item in value]
        if isinstance(value, str):
            # Undecodable bytes from a command line or a path cannot be stored as text.
            value = value.encode(errors="replace").decode()
            return clip(redact(value), limit) if limit else value
        if type(value) in (int, float):
            return min(value, MAX_NUMBER) if value >= 0 else 0
        return value

    fields: dict[str, Any] = clean(msgspec.to_builtins(event), 0)
    return fields


def decode(fields: dict[str, Any]) -> Event | None:
    """The event that stored values stand for, or None if this version does not know its kind or a field."""
    try:
        event = msgspec.convert(fields, EVENT_TYPES[fields["kind"]])
    except (KeyError, msgspec.ValidationError):
        return None
    return event if _is_usable(fields) else None


def _is_usable(fields: dict[str, Any]) -> bool:
    for name, value in fields.items():
        kind = type(value)
        if kind is str:
            if name in _FORBIDDEN and _FORBIDDEN[name].search(value):
                return False
        elif kind is dict:
            if name not in ("labels", "checks") and not _is_usable(value):  # Users choose those names.
                return False
        elif kind in (int, float) and not 0 <= value <= MAX_NUMBER:
            return False
    return True
