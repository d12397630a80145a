"""Reads the text of one checkbox item, knowing nothing of the file around it."""

import re
from hashlib import blake2b

from gitstate.sources.tasksmd.entries import Entry, Status
from gitstate.sources.tasksmd.fields import read_blockers, read_fields, read_id, read_names, read_paths
from gitstate.sources.tasksmd.syntax import Opaque, flush_left

MAX_ID = 1000
_CLAIM = re.compile(r"\(@([^\s()`]+)(?:\s+[-\u2013\u2014][^()]*)?\)")
_FINAL_CLAIM = re.compile(_CLAIM.pattern + "$")
_CODE_SPAN = re.compile(r"`[^`]*`")


def read_block(block: str, box: str, headline: str, unclosed: Opaque | None) -> tuple[Entry, list[str]]:
    """The entry and the warnings about it. `headline` is the first line from after the box."""
    title = headline.strip()
    if claim := _FINAL_CLAIM.search(title):
        title = title[: claim.start()].rstrip()
    body = flush_left(block).split("\n")[1:]
    written = read_fields(body)
    fields: dict[str, str] = {}
    repeats: dict[str, list[str]] = {}
    for label, value in written:
        if label in fields:
            repeats.setdefault(label, [fields[label]]).append(value)
        else:
            fields[label] = value
    fields |= {label: "\n".join(values).strip("\n") for label, values in repeats.items() if label != "id"}

    # Each line is read by itself, so that a `None` in one does not cancel another.
    blockers = [read_blockers(value) for label, value in written if label == "blocked by"]
    holds = [f"blocked: {_excerpt(fields['blocked'])}"] if fields.get("blocked") else []
    holds += [_blocker_hold(others[0]) for _, others in blockers if others]
    defects = _defects(title, "id" in repeats, unclosed)

    status = _status(box)
    task_id = read_id(fields["id"]) if "id" in fields else None
    if task_id and len(task_id) > MAX_ID:
        defects.append(f"its id is longer than {MAX_ID:,} characters; shorten it")
    tags = read_names(fields.get("tags", ""))
    paths = [path for label in ("files", "touches") if label in fields for path in read_paths(fields[label])]
    body_text = "\n".join([line.rstrip() for line in body])
    entry = Entry(
        status=status,
        title=title,
        id=task_id,
        blocked_by=tuple(dict.fromkeys([name for ids, _ in blockers for name in ids])),
        claimed_by=claim[1] if claim else None,
        tags=tags,
        files=tuple(dict.fromkeys(paths)),
        fields=fields,
        standing=task_id == "standing-audit-gap-loop" or "standing-loop" in map(str.lower, tags),
        hold=(holds or defects or [""])[0],
        block=block,
        digest=digest(f"{title}\n{body_text}"),
        title_digest=digest(title),
        body_digest=digest(body_text) if body_text else "",
    )
    if status == "other":
        return entry, [f"{box} is neither open nor done, so the item is not run; write [ ] or [x]"]
    return entry, defects + _ignored_fields(fields) if status == "open" else []


def _status(box: str) -> Status:
    mark = box[1:-1]
    if mark.isspace():
        return "open"
    return "done" if mark in ("x", "X") else "other"


def _blocker_hold(blocker: str) -> str:
    if "#" in blocker[1:] and " " not in blocker:
        return f"blocked by {_excerpt(blocker)} in another repository; remove it when that is done"
    return f'blocked by "{_excerpt(blocker)}", which is not a task id; name an id or remove it'


def _defects(title: str, two_ids: bool, unclosed: Opaque | None) -> list[str]:
    defects = []
    if two_ids:
        defects.append("two ID lines, as when two tasks are fused; restore the task line or remove one")
    if unclosed:
        defects.append(f"a {unclosed.name} in this task is not closed; close it and indent all its lines")
    if "(@" in title and (claim := _CLAIM.search(_CODE_SPAN.sub("", title))):
        defects.append(
            f"{_excerpt(claim[0])} in mid-title looks like a claim; move it to the end or remove it"
        )
    return defects


def _ignored_fields(fields: dict[str, str]) -> list[str]:
    warnings = []
    if "depends on" in fields and any(read_blockers(fields["depends on"])):
        warnings.append("**Depends on** does not hold a task back; write **Blocked by**")
    if "status" in fields and "blocked" in fields["status"].lower().split()[:2]:
        warnings.append("**Status**: blocked does not hold a task back; write **Blocked**: and a reason")
    return warnings


def _excerpt(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= 120 else text[:119] + "…"


def digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=8).hexdigest()
