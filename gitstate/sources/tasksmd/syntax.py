"""What a single line of Markdown looks like."""

import re

from msgspec import Struct

SPACE = " \t\xa0"  # Text pasted from a web page has no-break spaces.
MARKER = r"(?:[-*+]|[0-9]{1,9}[.)])"
# A box is not the text of a link, nor a footnote number.
BOX = rf"(?:\[[ \t\xa0xX]\](?![(\[])|\[(?:[^\W\d]| [xX]|[xX] |[^\w\s\[\]]{{1,4}})\](?![^{SPACE}\n]))"

LIST_ITEM = re.compile(rf"{MARKER}(?:[{SPACE}]+|$)")
CHECKBOX_ITEM = re.compile(rf"{MARKER}[{SPACE}]+({BOX})")
# Anything a person may have meant as an unticked box, whether or not it is written properly.
OPEN_BOX = re.compile(
    r"(?:\x1b\[[\d;]*m)*(?:\s*[a-zA-Z][.)])?"  # A terminal's colour codes, a lettered list.
    r"[-\s>#*+•\u2013\u2014\\\d.)\u200b\ufeff]*(?:\[\s*\\?\](?![(\[])|[☐□⬜🔲◻])"
    r"|\|.*?(?:\[ \]|[☐⬜])"
)
HEADING = re.compile(rf"(#{{1,6}})(?:[{SPACE}]|$)|(#{{2,6}})(?=\w)")
RULE = re.compile(r"([-*_=])(?: *\1){2,}\s*$")
_FENCE = re.compile(r"`{3,}(?=[^`]*$)|~{3,}")
_PRIORITY = re.compile(r"[\W_]*[Pp]([0-3])(?![^\W_]|[._][^\W_])")


class Opaque(Struct, frozen=True):
    """An open code fence or HTML comment: nothing in it is a task, a field or a heading."""

    opener: str
    indent: int

    @property
    def is_comment(self) -> bool:
        return self.opener == "<!--"

    @property
    def name(self) -> str:
        return "comment" if self.is_comment else "code fence"

    def closed_by(self, line: str) -> bool:
        if self.is_comment:
            return "-->" in line
        return self.reopened_by(line) and not line.strip(SPACE).strip(self.opener[0])

    def reopened_by(self, line: str) -> bool:
        return line.lstrip(SPACE).startswith(self.opener) and indent_of(line) < self.indent + 4


def opaque_opened_by(line: str) -> Opaque | None:
    text = line.lstrip(SPACE)
    if text.startswith("<!--"):
        return Opaque("<!--", indent_of(line))
    if text.startswith(("```", "~~~")) and (fence := _FENCE.match(text)):
        return Opaque(fence[0], indent_of(line))
    return None


def indent_of(line: str) -> int:
    width = len(line) - len(line.lstrip(SPACE))
    return len(line[:width].expandtabs(4)) if "\t" in line else width


def flush_left(block: str) -> str:
    """Moves a block left until its first line starts in the first column."""
    indent = len(block) - len(block.lstrip(SPACE))
    return re.sub(rf"(?m)^[ \xa0]{{1,{indent}}}", "", block) if indent else block


def priority_of(heading: str) -> str | None:
    found = _PRIORITY.match(heading)
    return f"P{found[1]}" if found else None
