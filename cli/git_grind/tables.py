"""Headings, sentences and tables, for a terminal or as Markdown."""

import io
import sys
from collections.abc import Sequence
from typing import NamedTuple

from git_grind import rendering
from git_grind.markdown import escaped
from git_grind.terminal import has_colour, line, paint

_UNBOUNDED = 10_000
_NARROWEST = 8


class Styled(NamedTuple):
    """The text of a table's cell, and the style to show it in."""

    text: str
    style: str


class Section(NamedTuple):
    """One part of a page: a heading, a sentence, and perhaps a table."""

    heading: str
    summary: str = ""
    columns: Sequence[str] = ()
    """A name that starts with > is aligned right; one that starts with ~ is cut short when room runs out."""
    rows: Sequence[Sequence[str | Styled]] = ()


def as_text(sections: Sequence[Section]) -> str:
    blocks = []
    for section in sections:
        heading = "  ".join(filter(None, (paint(line(section.heading), bold=True), line(section.summary))))
        blocks.append("\n".join(filter(None, (heading, _table(section) if section.rows else ""))))
    return "\n\n".join(blocks)


def as_markdown(sections: Sequence[Section]) -> str:
    blocks = []
    for section in sections:
        blocks += [section.heading and f"## {escaped(section.heading)}", escaped(section.summary)]
        if section.rows:
            rows = [[name.lstrip(">~") for name in section.columns], ["---"] * len(section.columns)]
            rows += [[escaped(_styled(cell).text) for cell in row] for row in section.rows]
            blocks.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
    return "\n\n".join(filter(None, blocks))


def _styled(cell: str | Styled) -> Styled:
    return cell if isinstance(cell, Styled) else Styled(cell, "")


def _table(section: Section) -> str:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = [[Text(line(text, 300), style) for text, style in map(_styled, row)] for row in section.rows]
    names = [name.lstrip(">~") for name in section.columns]
    widths = [max(len(name), *(row[n].cell_len for row in rows)) for n, name in enumerate(names)]
    room = rendering.width() or _UNBOUNDED
    # Left to itself, rich narrows every column alike, figures too.
    yielding = [n for n, name in enumerate(section.columns) if name.startswith("~")]
    for _ in range(sum(widths) + 2 * (len(widths) - 1) - room if yielding else 0):
        widest = max(yielding, key=widths.__getitem__)
        widths[widest] -= widths[widest] > _NARROWEST
    table = Table(box=None, header_style="dim", padding=(0, 1), pad_edge=False)
    for name, marked, width in zip(names, section.columns, widths, strict=True):
        table.add_column(name, justify="right" if marked[0] == ">" else "left", no_wrap=True, max_width=width)
    for row in rows:
        table.add_row(*row)
    text = io.StringIO()
    Console(file=text, width=room, color_system="standard" if has_colour(sys.stdout) else None).print(table)
    return "\n".join(map(str.rstrip, text.getvalue().splitlines()))
