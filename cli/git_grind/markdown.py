"""Documents as Markdown, in which people's and agents' text stays text."""

import re

from git_grind.rendering import footings, history_line, slice_list
from git_grind.terminal import Document, line
from gitstate.model.text import safe

_MARKUP = re.compile(r"[\\`*_\[\]<>|&#!~]")


def escaped(text: object) -> str:
    return _MARKUP.sub(r"\\\g<0>", line(text))


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return f"{fence}\n{safe(text)}\n{fence}"


def task(document: Document) -> str:
    facts = document["task"]
    rows = {"state": document["state"]} | {
        name: facts[name] for name in ("id", "priority", "tags", "labels", "blocked_by", "claimed_by")
    }
    rows["stands_on"] = footings(facts)
    sections = {
        "Description": facts["description"] and fenced(facts["description"]),
        "Summary": facts["summary"] and fenced(facts["summary"]),
        "Concerns": "\n".join(f"- {escaped(concern)}" for concern in facts["concerns"]),
        "Plan": facts["plan"] and fenced(facts["plan"]),
        "Slices": facts["slices"] and fenced(slice_list(facts["slices"])),
        "History": "\n".join(f"- {escaped(history_line(item))}" for item in facts["history"]),
        "Next": fenced("\n".join((document["message"], *document["commands"]))),
    }
    body = (f"## {heading}\n\n{text}" for heading, text in sections.items() if text)
    return "\n\n".join((f"# {escaped(facts['title'])}", generic({k: v for k, v in rows.items() if v}), *body))


def task_list(document: Document) -> str:
    rows = (
        (item["task"]["id"], item["task"]["priority"] or "", item["state"], item["task"]["title"])
        for item in document["tasks"]
    )
    lines = (f"| {' | '.join(map(escaped, row))} |" for row in rows)
    return "\n".join(("| ID | Priority | State | Title |", "|---|---|---|---|", *lines))


def generic(document: Document, depth: int = 0) -> str:
    lines = []
    for name, value in document.items():
        nested = dict(enumerate(value, 1)) if isinstance(value, list | tuple) else value
        label = f"{'  ' * depth}- **{escaped(name)}**:"
        lines.append(
            f"{label}\n{generic(nested, depth + 1)}".rstrip()
            if isinstance(nested, dict)
            else f"{label} {escaped(value)}"
        )
    return "\n".join(lines)
