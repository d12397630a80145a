"""Events to and from the plain values that msgpack holds."""

from collections.abc import Callable
from typing import Any

import msgspec

from gitstate.model.events import EVENT_TYPES, Event
from gitstate.model.redaction import clip

FORMAT_VERSION = 1
MAX_TEXT = 256 * 1024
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


def encode(event: Event, redact: Callable[[str], str]) -> dict[str, Any]:
    """Free text is redacted, then bounded."""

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
        return value

    fields: dict[str, Any] = clean(msgspec.to_builtins(event), 0)
    return fields


def decode(fields: dict[str, Any]) -> Event | None:
    """None for a kind, field or value that this version does not know."""
    try:
        return msgspec.convert(fields, EVENT_TYPES[fields["kind"]])
    except (KeyError, msgspec.ValidationError):
        return None
