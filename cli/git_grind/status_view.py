"""The output of `status`, fitted to one screen: what landed, what needs a person, and what it cost."""

import time
from datetime import datetime
from typing import NamedTuple

from git_grind import rendering
from git_grind.figures import age, money, open_count
from git_grind.pager import cells, rows_needed
from git_grind.terminal import Document, line, paint, screen
from gitstate.model.usage import Usage

_HIDDEN_WHEN_EMPTY = "Closed with no change", "Reverted", "Gone", "Running", "Stacked", "Proposed"
_FEWEST = 2
_MOST_STACKED = 8
_REASON_LINES = 3


class _Item(NamedTuple):
    name: str
    text: str
    aside: str = ""
    command: str = ""
    facts: Document = {}
    """Those of its task, for what the sessions said."""


class _Section(NamedTuple):
    heading: str
    summary: str
    colour: str | None = None
    items: list[_Item] = []
    total: int = 0
    see_all: str = ""


def as_text(document: Document) -> str:
    sections, columns = _sections(document), rendering.width()
    rows = screen().lines - 2
    while True:
        lines = [text for section in sections for text in _lines(section, columns)]
        lines += [paint(line(text), "yellow") for text in document["upkeep"]]
        longest = max(sections, key=lambda section: len(section.items))
        if not columns or rows_needed(lines, columns) <= rows or len(longest.items) <= _FEWEST:
            return "\n".join(lines)
        longest.items.pop()


def as_markdown(document: Document) -> str:
    from git_grind.markdown import escaped, fenced

    blocks = []
    for section in _sections(document):
        blocks += [f"## {section.heading}", escaped(section.summary)]
        for name, text, aside, command, facts in section.items:
            blocks.append(
                f"- **{escaped(name)}** {escaped(text)}" + (f" ({escaped(aside)})" if aside else "")
            )
            said = facts.get("summary"), *(f"Concern: {text}" for text in facts.get("concerns", ()))
            blocks += [f"  - {escaped(text)}" for text in said if text]
            blocks += [rendering.indented(fenced(command))] if command else []
    return "\n\n".join((*blocks, *map(escaped, document["upkeep"])))


def _sections(document: Document) -> list[_Section]:
    now = time.time()
    running = [
        _Item(x["id"], f"{x['state']} on {x['host']}", age(now - x["since"])) for x in document["running"]
    ]
    reverted = [
        _Item(x["id"], f"{x['title']}, undone by {x['reverted_by'][:7]}", command=x["command"])
        for x in document["reverted"]
    ]
    gone = [
        _Item(x["id"], f"{x['title']}, no longer on {document['target']}", command=x["command"])
        for x in document["gone"]
    ]
    needs = [_Item(x["id"], x["reason"], command=x["command"], facts=x) for x in document["needs_you"]]
    stacked = [_Item(x["id"], f"stands on {rendering.footings(x)}", x["state"]) for x in document["stacked"]]
    proposed = [
        _Item(x["id"], f"{x['title']} ({x['reason']})", command=x["command"]) for x in document["proposals"]
    ]
    proposed_total = document["proposals_total"]
    undone, waiting = document["reverted_total"], document["needs_you_total"]
    sections = [
        _landed(document, now),
        _closed(document),
        _Section("Reverted", f"{undone:,}", "red", reverted, undone, "status --json"),
        _Section("Gone", f"{document['gone_total']:,}", "red", gone, document["gone_total"], "list --all"),
        _Section("Running", f"{len(running)}", "cyan", running, len(running), "monitor"),
        _Section("Needs you", f"{waiting:,}", "yellow" if waiting else None, needs, waiting, "list"),
        _Section("Stacked", f"{len(stacked):,}", "cyan", stacked[:_MOST_STACKED], len(stacked), "list"),
        _Section("Proposed", f"{proposed_total:,}", "yellow", proposed, proposed_total, "note list"),
        _Section("Queue", _queue(document)),
        _Section("Spent", _spent(Usage(**document["usage"]))),
    ]
    return [section for section in sections if section.items or section.heading not in _HIDDEN_WHEN_EMPTY]


def _landed(document: Document, now: float) -> _Section:
    count, recent = document["landed_total"], document["last_day"]
    summary = f"{count:,}"
    if count:
        cost = ("at least " if recent["unpriced"] else "") + money(recent["cost_usd"])
        share = {0: "none", count: "all"}.get(recent["landed"], f"{recent['landed']:,} of them")
        summary += f", {share} in the last 24 hours"
        summary += f", for {cost}" if recent["cost_usd"] is not None else ""
    items = []
    for task in document["landed"]:
        if task["no_change"]:
            continue
        ago = task["at"] and f"{age(now - datetime.fromisoformat(task['at']).timestamp()):>3} ago"
        cost = "" if task["cost_usd"] is None else money(task["cost_usd"])
        marks = {
            "reverted": task["reverted"],
            "gone": task["gone"],
            "not pushed or pulled": not task["is_here"],
        }
        title = "".join(f"({mark}) " for mark, holds in marks.items() if holds) + task["subject"]
        items.append(_Item(task["commit"][:7], title, "  ".join(filter(None, (cost, ago))), facts=task))
    return _Section("Landed", summary, "green", items)


def _closed(document: Document) -> _Section:
    items = [
        _Item(task["id"], task["title"], facts=task | {"summary": task["no_change"]})
        for task in document["landed"]
        if task["no_change"]
    ]
    return _Section("Closed with no change", f"{document['closed']:,}", None, items)


def _queue(document: Document) -> str:
    # A proposal is not in the queue until it is accepted.
    still_open, ready = open_count(document["counts"]) - document["proposals_total"], document["ready"]
    summary = f"{still_open:,} open, {ready:,} ready"
    if not still_open:
        return f"{summary}. Add tasks to TASKS.md, or with: git grind add"
    if document["running"]:
        return summary
    if document["to_land"]:
        return f"{summary}, {document['to_land']:,} waiting to land: git grind merge --all"
    if ready:
        return f"{summary}. Start with: git grind run"
    if still_open > document["needs_you_total"]:
        return f"{summary}. See what they wait for: git grind list"
    return summary


def _spent(usage: Usage) -> str:
    if usage == Usage():
        return "unknown; no session has reported its usage"
    tokens = (usage.input_tokens, "in"), (usage.cached_tokens, "cached"), (usage.output_tokens, "out")
    counts = ", ".join(f"{count:,} {kind}" for count, kind in tokens if count is not None)
    return money(usage.cost_usd) + (f"; tokens {counts}" if counts else "")


def _lines(section: _Section, columns: int) -> list[str]:
    lines = [f"{paint(f'{section.heading}:', section.colour, bold=True)} {section.summary}"]
    for item in section.items:
        name = line(item.name, columns // 2)
        aside_width = len(item.aside) + 2 if item.aside else 0
        room = columns and max(min(columns, 100) - len(name) - 4 - aside_width, 8)
        aside = item.aside and f"  {paint(item.aside, 'bright_black')}"
        first, *rest = _wrapped(item, room)
        padding = " " * (room - cells(first)) if aside else ""
        lines.append(f"  {paint(name, bold=True)}  {first}{padding}{aside}")
        lines += [" " * (len(name) + 4) + text for text in rest]
        lines += rendering.remarks(item.facts, min(columns, 100))
        lines += [f"    {paint(line(item.command), 'cyan')}"] if item.command else []
    if (more := section.total - len(section.items)) > 0:
        lines.append(f"  and {more:,} more: git grind {section.see_all}")
    return lines


def _wrapped(item: _Item, room: int) -> list[str]:
    """What a person has to answer gets more than one line."""
    text = line(item.text, 400)
    if not (item.command and 0 < room < len(text)):
        cuts = (line(text, width) for width in range(room, 0, -1))
        return [next((cut for cut in cuts if cells(cut) <= room), text)]
    import textwrap

    return textwrap.wrap(text, room, max_lines=_REASON_LINES, placeholder="…")
