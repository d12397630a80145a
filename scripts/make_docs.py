"""Writes the parts of the manual that come from the code: .venv/bin/python scripts/make_docs.py"""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from gitstate.model.workflow import ACTIVE, AT_GATE, FIXING, OPEN, STATES, TABLE, Guard, Row, always
from gitstate.settings import SETTINGS

DOCS = Path(__file__).parents[1] / "docs"
_SETS = {OPEN: "Any open state", ACTIVE: "Any open state but `blocked`"}
_TARGETS = {"stay": "The same state", "resume": "Where it left off"}
_ONWARD = (
    "`verify` if it needs verification; `automated_review` if it needs agent review; "
    "`commit` if it needs commit; `human_review` if it needs human review; `merge`"
)
_KINDS = {
    "count": "number",
    "slots": "number, 1 to 64",
    "pause": "duration or 0",
    "limit": "duration or 0",
    "usd": "dollars",
    "time_of_day": "HH:MM",
}


def diagram() -> str:
    return "\n".join(("```mermaid", "flowchart TD", *(f"    {arrow}" for arrow in _arrows()), "```"))


def _arrows() -> Iterator[str]:
    """The path of a task that has every gate. The table has the rest."""
    for row in TABLE:
        source, label = row.sources[0], row.trigger.removeprefix("specification_").replace("_", " ")
        if row.trigger == "revised":
            yield from (f"{state} -->|{label}| {row.routes[0][1]}" for state in FIXING)
        elif row.sources == ("idea",) or (row.command and row.sources not in _SETS):
            passed = AT_GATE[: AT_GATE.index(source)] if source in AT_GATE else ()
            onward = [to for to in _targets(row) if to not in (source, "blocked", *passed, *_TARGETS)]
            if onward:
                yield f"{source} -->|{label}| {onward[0]}"
            if onward and "blocked" in _targets(row) and source in AT_GATE:
                yield f"{source} -.->|over its cap| blocked"


def _targets(row: Row) -> list[str]:
    return list(dict.fromkeys(target for _, target in row.routes))


def transitions() -> str:
    rows = []
    for row in (row for row in TABLE if row.command):
        is_shared = sum(other.command == row.command for other in TABLE) > 1
        command = f"`{row.command}`" + f" ({row.trigger.rpartition('_')[2]})" * is_shared
        sources = _SETS.get(row.sources) or _names(row.sources)
        afresh = row.trigger == "reopened"
        rows.append((command, sources, "Its first state" if afresh else _names(_targets(row))))
    return _table(("Command", "Accepted in", "Leads to the first that applies of"), rows)


def every_transition() -> str:
    sets = _SETS | {STATES: "Any state"}
    rows = []
    for row in sorted(TABLE, key=lambda row: row.trigger):
        routes = (
            _names([to]) + ("" if holds is always else f" if it {_words(holds)}") for holds, to in row.routes
        )
        sources = sets.get(row.sources) or _names(row.sources)
        condition = "" if row.when is always else f", if it {_words(row.when)}"
        result = "Its first state" if row.trigger == "reopened" else "; ".join(routes)
        rows.append((f"`{row.trigger}`", sources + condition, result.replace(_ONWARD, "Onward")))
    return _table(("Trigger", "Accepted in", "Leads to the first that applies of"), rows)


def _words(guard: Guard) -> str:
    return guard.__name__.strip("_").replace("_", " ").replace("runners", "runner's")


def _names(states: Sequence[str]) -> str:
    text = ", ".join(_TARGETS.get(state, f"`{state}`") for state in states)
    return text.replace(", ".join(f"`{state}`" for state in FIXING), "`fix_*`")


def settings() -> str:
    rows = []
    for setting in SETTINGS.values():
        kind = setting.parse.__name__
        takes = ", ".join(f"`{word}`" for word in kind.split("|")) if "|" in kind else _KINDS.get(kind, kind)
        default = f"`{setting.default}`" if setting.default else ""
        name = f"`{setting.key}` †" if setting.local else f"`{setting.key}`"
        rows.append((name, takes, default, setting.help, f"`{setting.tao}`" if setting.tao else ""))
    return _table(("Setting", "Takes", "Default", "Meaning", "tao's variable"), rows)


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (head, *rows)]
    return "\n".join((lines[0], "|---" * len(head) + "|", *lines[1:]))


PARTS = {"workflow.md": (diagram, transitions), "format.md": (every_transition,), "settings.md": (settings,)}


def current(page: str) -> str:
    """The page, with what is between each pair of markers made afresh."""
    text = (DOCS / page).read_text(encoding="utf-8")
    for part in PARTS[page]:
        start = f"<!-- {part.__name__}: made by scripts/make_docs.py -->\n"
        found = re.search(f"{re.escape(start)}(.*?)<!-- end -->", text, re.DOTALL)
        if not found:
            raise SystemExit(f"docs/{page} has lost its marker {start.strip()}")
        text = f"{text[: found.start(1)]}\n{part()}\n\n{text[found.end(1) :]}"
    return text


if __name__ == "__main__":
    for page in PARTS:
        (DOCS / page).write_text(current(page), encoding="utf-8")
