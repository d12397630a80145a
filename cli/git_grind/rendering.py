"""Documents as text for a terminal."""

import msgspec

from git_grind.terminal import Document, line, paint, screen
from gitstate.model.text import safe
from gitstate.model.usage import Usage
from gitstate.model.values import Review
from gitstate.wording import counted

_LEAST_SHOWN = 0.05
_COLOURS = {
    "completed": "green",
    "blocked": "red",
    "human_review": "yellow",
    "specification_review": "yellow",
    "abandoned": "bright_black",
}
_CONCERNS_SHOWN = 3
_PERSONS_STATES = "blocked", "human_review", "specification_review", "implement"


def width() -> int:
    return screen().columns


def state(name: str, padding: int = 0) -> str:
    return paint(name.ljust(padding), _COLOURS.get(name, "cyan"))


def indented(text: object, prefix: str = "  ") -> str:
    return "\n".join(prefix + part if part else "" for part in safe(text).split("\n"))


def span(seconds: float) -> str:
    minutes, hours = int(seconds // 60), int(seconds // 3600)
    if minutes < 1:
        return f"{seconds:.1f}s" if seconds < 10 else f"{int(seconds)}s"
    return f"{hours}h{minutes % 60:02}m" if hours else f"{minutes}m{int(seconds % 60):02}s"


def time_uses(spent: Document) -> list[tuple[str, str]]:
    """Each use of time that took any, with how much."""
    names = {"limits": "waiting for limits", "people": "waiting for people"}
    uses = ("sessions", "checks", "setup", "limits", "people")
    return [(names.get(use, use), span(spent[use])) for use in uses if spent[use] >= _LEAST_SHOWN]


def advice(spent: Document) -> str:
    return "{setting}, since {reason}".format(**spent["advice"]) if spent["advice"] else ""


def footings(task: Document) -> str:
    """The blockers that it stands on."""
    return ", ".join(
        f"an earlier version of {x['id']}" if x["is_outdated"] else x["id"] for x in task["stands_on"]
    )


def message(document: Document) -> str:
    return safe(document["message"])


def task(document: Document) -> str:
    slices = document["task"].get("slices", [])
    upcoming = [part for part in slices if part["status"] == "pending"]
    at_issue = {"specification_review": slices, "implement": upcoming[:1]}.get(document["state"], [])
    parts = _heading(document), message(document), slice_list(at_issue), _commands(document)
    return "\n\n".join(filter(None, parts))


def slice_list(slices: list[Document]) -> str:
    """The slices in full, since a person approves them, and their commands will be run."""
    lines = []
    for part in slices:
        checks, approval = part["verification"], part["approval"]
        details = (
            part["goal"],
            part["context"],
            *(f"- {step}" for step in part["tasks"]),
            part["depends_on"] and f"After: {', '.join(part['depends_on'])}",
            part["expected_files"] and f"Files: {', '.join(part['expected_files'])}",
            *(f"Runs: {command}" for command in checks.get("commands", ())),
            approval.get("required") and f"Needs approval: {approval.get('reason', '')}".rstrip(": "),
        )
        lines.append(f"Slice {line(part['id'])} ({part['status']}): {line(part['title'])}")
        lines += map(indented, filter(None, details))
    return "\n".join(lines)


def task_in_full(document: Document) -> str:
    facts = document["task"]
    rows = {
        "priority": facts["priority"],
        "file": facts["file"],
        "tags": ", ".join(facts["tags"]),
        "labels": ", ".join(f"{name}={value}" for name, value in facts["labels"].items()),
        "blocked by": ", ".join(facts["blocked_by"]),
        "stands on": footings(facts),
        "claimed by": facts["claimed_by"],
        "gates": ", ".join(facts["gates"]),
        "set aside": ", ".join(facts["set_aside"]),
        "usage": facts["sessions"]
        and f"{counted(facts['sessions'], 'session')}; {Usage(**facts['usage']).describe()}",
    }
    table = "\n".join(f"  {name:11}{line(value)}" for name, value in rows.items() if value)
    history = "\n".join(
        f"  {line(history_line(item), max(width() - 2, 0))}" for item in facts["history"][-20:]
    )
    parts = (
        _heading(document) + (table and f"\n{table}"),
        indented(facts["description"]),
        facts["summary"] and f"Summary\n{indented(facts['summary'])}",
        facts["concerns"] and "\n".join(("Concerns", *(f"  - {line(text)}" for text in facts["concerns"]))),
        _reviews(facts, document["message"]),
        slice_list(facts["slices"]),
        history and f"History\n{history}",
    )
    return "\n\n".join(filter(None, (*parts, message(document), _commands(document))))


def _reviews(facts: Document, said_below: str) -> str:
    """What each reviewer said last, apart from what the next step repeats."""
    lines = []
    for review in msgspec.convert(list(facts["reviews"].values()), list[Review]):
        remarks = review.summary, *(f"- {finding.describe()}" for finding in review.findings)
        if news := [text for text in remarks if text not in said_below]:
            verdict = "approved" if review.approved else "changes requested"
            lines += [f"Review by {review.reviewer} {line(review.name)}: {verdict}", *map(indented, news)]
    return "\n".join(lines)


def history_line(item: Document) -> str:
    detail = item.get("reason") or item.get("role") or ""
    if isinstance(result := item.get("verification"), dict):
        detail = "passed" if result.get("passed") else "failed"
    if item["kind"] == "set_aside":
        detail = ", ".join(map(str, item.get("paths") or ()))
    if isinstance(review := item.get("review"), dict):
        detail = f"{'approved' if review.get('approved') else 'rejected'} by {review.get('name')}"
    status = "" if item["status"] == "applied" else f" [{item['status']}]"
    when, what = str(item["at"])[:16].replace("T", " "), item["kind"].replace("_", " ")
    return f"{when} {what}{status}" + (f": {detail}" if detail else "")


def task_list(document: Document) -> str:
    tasks, columns = document["tasks"], width()
    if not tasks:
        return f"No tasks on this page, of {document['total']}." if document["total"] else "No tasks to list."
    id_width = min(max(len(line(item["task"]["id"])) for item in tasks), 40)
    state_width = max(len(item["state"]) for item in tasks)
    room = max(columns - id_width - state_width - 8, 20) if columns else 0
    lines = []
    for item in tasks:
        facts = item["task"]
        remarks = [x for x in (facts["hold"], facts["stands_on"] and f"stands on {footings(facts)}") if x]
        hold = f" ({'; '.join(remarks)})" if remarks else ""
        if facts["gone"]:
            hold = f" (gone from {facts['landing']['target']})"
        cells = (
            line(facts["id"]).ljust(id_width),
            facts["priority"] or "--",
            state(item["state"], state_width),
        )
        lines.append("  ".join((*cells, line(facts["title"] + hold, room))))
    if (shown := document["offset"] + len(tasks)) < document["total"]:
        lines.append(
            f"... and {document['total'] - shown:,} more; see them with --offset {shown} or --limit 0"
        )
    return "\n".join(lines)


def needs(items: list[Document]) -> list[str]:
    lines = []
    for item in items:
        lines.append(f"  {paint(line(item['id']), bold=True)}: {line(item['reason'], 400)}")
        lines += remarks(item, with_summary=False)
        if item["command"]:
            lines.append(f"    {line(item['command'])}")
    return lines


def remarks(item: Document, columns: int = 0, *, with_summary: bool = True) -> list[str]:
    """What a task's sessions said, to go under its line in a list. Given `columns`, each takes one row."""
    room, concerns = max(columns - 4, 8) if columns else 400, item.get("concerns", ())
    summary = (item.get("summary") or "").partition("\n")[0]
    lines = [line(summary, room)] if summary and with_summary else []
    lines += [paint(line(f"Concern: {text}", room), "yellow") for text in concerns[:_CONCERNS_SHOWN]]
    if len(concerns) > _CONCERNS_SHOWN:
        lines.append(line(f"and {len(concerns) - _CONCERNS_SHOWN} more: git grind get {item['id']}", room))
    return [f"    {text}" for text in lines]


def _heading(document: Document) -> str:
    facts = document["task"]
    return f"{paint(line(facts['id']), bold=True)}  {state(document['state'])}  {line(facts['title'])}"


def _commands(document: Document) -> str:
    """The reports that an agent can make. A person is told what to do by the message, in other verbs."""
    is_for_a_person = document["instruction"]["action"] == "wait" and document["state"] in _PERSONS_STATES
    if is_for_a_person or not document["commands"]:
        return ""
    return "\n".join(("Accepted now:", *map(indented, document["commands"])))
