"""Telling a release that knows only version 1 which entries a newer one has started.

It could not read their `created` events, so it would take each entry for a new task and do it again.
"""

from collections.abc import Sequence
from typing import Any

from gitstate.store.codec import FORMAT_VERSION

Fields = dict[str, Any]
_SOURCE = ("path", "digest", "title_digest", "body_digest", "body_is_unique", "neighbours", "has_id")


def wrapped(events: Sequence[Fields]) -> Fields:
    """The events as a log commit holds them."""
    entries = [event for event in events if event["kind"] == "created" and "source" in event["definition"]]
    if not entries:
        return {"events": events}
    unknown = (
        {"kind": "newer", "task": key} for key in dict.fromkeys(x.get("task", "") for x in events) if key
    )
    return {
        "v": 1,
        "events": [*map(_outline, entries), *unknown],
        "newer": {"v": FORMAT_VERSION, "events": events},
    }


def unwrapped(payload: Fields) -> Fields:
    """The data of a log commit, with its real version and events."""
    newer = payload.get("newer")
    if not (isinstance(newer, dict) and type(newer.get("v")) is int):
        return payload
    return payload | {"v": newer["v"], "events": newer.get("events")}


def _outline(created: Fields) -> Fields:
    """Just enough to recognise the entry by."""
    definition = created["definition"]
    source = {name: value for name, value in definition["source"].items() if name in _SOURCE}
    kept = {name: value for name, value in created.items() if name in ("kind", "task", "at", "id", "state")}
    return kept | {"definition": {"title": definition["title"], "source": source}}
