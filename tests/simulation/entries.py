"""An entry in a queue file, and what the shipping parser makes of it."""

from functools import cache
from typing import NamedTuple

from gitstate.sources.tasksmd.identity import read_blocks
from gitstate.sources.tasksmd.parse import parse


class Entry(NamedTuple):
    key: str
    blocked_by: tuple = ()
    is_gated: bool = False
    request: str = "as first written"
    hold: str = ""


@cache
def text_of(entry):
    fields = {
        "ID": entry.key,
        "Details": entry.request,
        "Tags": "human-review" if entry.is_gated else "",
        "Blocked by": ", ".join(entry.blocked_by),
        "Blocked": entry.hold,
    }
    lines = "".join(f"  - **{name}**: {value}\n" for name, value in fields.items() if value)
    file = parse(f"# Tasks\n\n## P1\n\n- [ ] Do {entry.key}\n{lines}".encode())
    [(_, (_, definition))] = read_blocks("TASKS.md", file)
    return definition
