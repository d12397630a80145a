"""A task on its way into TASKS.md, and how it is written there so that its text stays text."""

import re
from collections.abc import Collection, Sequence
from itertools import groupby

from msgspec import Struct

from gitstate.model.text import safe, shortened
from gitstate.model.values import Priority
from gitstate.sources.tasksmd.edit import insert
from gitstate.sources.tasksmd.parse import parse

_LONGEST_TITLE = 300
_LONGEST_ID_PART = 80


class Draft(Struct, frozen=True):
    """One imported task. Its id and its blockers are made by `id_from`; any other text may hold anything."""

    id: str
    title: str
    details: str = ""
    acceptance: str = ""
    blocked_by: tuple[str, ...] = ()
    priority: Priority | None = None
    hold: str = ""
    is_done: bool = False


class Drafts(Struct, frozen=True):
    """All the tasks of one file, and what the user should know about how it was read."""

    tasks: list[Draft]
    notes: list[str] = []


def id_from(*parts: object) -> str:
    words = (re.sub(r"[^\w.]+", "-", str(part))[:_LONGEST_ID_PART].strip("-.") for part in parts)
    return "-".join(filter(None, words))


def with_drafts(data: bytes, drafts: Sequence[Draft], origin: str, done: Collection[str]) -> bytes:
    """A TASKS.md with these tasks added. Blockers that are `done` are left out."""
    text = ""
    for priority, group in groupby(sorted(drafts, key=lambda x: x.priority or ""), lambda x: x.priority):
        text += f"## {priority}\n\n" if priority else ""
        text += "".join(_block(draft, origin, done) for draft in group)
    return insert(data or b"# Tasks\n", parse(text.encode()).entries)


def title_of(draft: Draft) -> str:
    """On one line, with nothing that reads as a claim or opens a comment."""
    title = shortened(safe(draft.title), _LONGEST_TITLE) or draft.id
    return title.replace("(@", r"(\@").replace("<!--", r"<\!--")


def _block(draft: Draft, origin: str, done: Collection[str]) -> str:
    fields = {
        "ID": draft.id,
        "Blocked by": ", ".join(dict.fromkeys(id for id in draft.blocked_by if id not in done)),
        "Blocked": shortened(draft.hold, _LONGEST_TITLE),
        "Source": shortened(origin, _LONGEST_TITLE),
    }
    lines = [f"- [ ] {title_of(draft)}", *(f"  - **{label}**: {x}" for label, x in fields.items() if x)]
    for label, text in (("Details", draft.details), ("Acceptance", draft.acceptance)):
        # In a quotation, no line can be a field, a task, a heading or the start of a fence.
        if quoted := [
            f"    > {line}".rstrip() for line in safe("\n".join(text.splitlines())).strip().splitlines()
        ]:
            lines += [f"  - **{label}**:", *quoted]
    return "\n".join(lines) + "\n\n"
