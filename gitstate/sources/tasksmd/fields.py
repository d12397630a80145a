"""The `**Label**: value` fields of an entry, and the lists that some of them hold."""

import re
import sys

from gitstate.sources.tasksmd.syntax import LIST_ITEM, MARKER, SPACE, Opaque, indent_of, opaque_opened_by

FIELD = re.compile(
    rf"(?P<dash>{MARKER}[{SPACE}]+)?"
    r"(?:\*\*(?P<bold>[^*]{1,120})(?:\*\* ?:|(?<=:)\*\*)|(?P<plain>(?i:blocked by)):)"
)
_NAME_LISTS = frozenset({"id", "tags", "blocked by"})
SPEC_LABELS = _NAME_LISTS | {"blocked", "details", "files", "touches", "acceptance"}

_ID = re.compile(r"\w[\w./-]*")
_NO_BLOCKER = re.compile(
    r"(?i)[(_*`]*(?:none|nothing|n/a|[-\u2013\u2014]+)[)_*`.]*(?:$|\s+[-(]|\s*[\u2013\u2014])"
)
_PATH_PART = re.compile(r"`([^`]+)`|([^,\n`]+)")
_LINE_NUMBERS = re.compile(r":\d+(?:-\d+)?$")


def label_of(field: re.Match[str]) -> str:
    label = " ".join((field["bold"] or field["plain"]).rstrip(":").lower().split())
    return "blocked by" if label == "blocked-by" else sys.intern(label)


def read_fields(body: list[str]) -> list[tuple[str, str]]:
    """The entry's own fields in order. Nesting goes by indentation alone, unlike in CommonMark."""
    fields: list[tuple[str, list[str]]] = []
    label = ""  # Of the field being read; empty in a subtask or in free text.
    value: list[str] = []
    dashed = False
    child_indent: int | None = None  # Of the entry's current field or subtask.
    opaque: Opaque | None = None

    for line in body:
        text = line.strip(SPACE)
        if opaque or text.startswith(("<!--", "```", "~~~")):
            inside = opaque or opaque_opened_by(line)
            if inside:
                if not inside.is_comment and label not in _NAME_LISTS:
                    value.append(line)
                closed = (opaque or inside.is_comment) and inside.closed_by(line)
                opaque = None if closed else inside
                continue
        if not text:
            value.append("")
            continue
        indent = indent_of(line)
        nested = child_indent is not None and indent >= child_indent + 2
        if nested and label not in _NAME_LISTS:
            value.append(line)
            continue

        field = FIELD.match(text)
        # A dashless field has no indentation to set its list apart from the fields that follow.
        listed = field and field["dash"] and label and not dashed and label not in _NAME_LISTS
        if field and not (listed and label_of(field) not in SPEC_LABELS):
            label, value, dashed = label_of(field), [text[field.end() :]], bool(field["dash"])
            fields.append((label, value))
            child_indent = indent
        elif nested or (label and _continues(label, value, dashed, text)):
            value.append(line)
        else:
            label, value = "", []
            child_indent = indent if LIST_ITEM.match(text) else None
    return [(label, _join(value)) for label, value in fields]


def _continues(label: str, value: list[str], dashed: bool, text: str) -> bool:
    """Whether a line that is not indented under a label still belongs to its value."""
    if dashed and (LIST_ITEM.match(text) or (len(value) > 1 and not value[-1])):
        return False
    return label not in _NAME_LISTS or not value[0].strip() or value[-1].rstrip().endswith(",")


def _join(value: list[str]) -> str:
    first, *rest = value
    if not rest:
        return first.strip()
    margin = min((len(line) - len(line.lstrip()) for line in rest if line.strip()), default=0)
    return "\n".join([first.strip(), *(line[margin:].rstrip() for line in rest)]).strip("\n")


def _bare(text: str) -> str:
    text = text.strip()
    item = LIST_ITEM.match(text)
    return text[item.end() if item else 0 :].strip("`").strip()


def read_names(value: str) -> tuple[str, ...]:
    """A list separated by commas or lines, without bullets, backticks and trailing comments."""
    if not value:
        return ()
    names = (_bare(part) for line in value.split("\n") for part in line.partition("<!--")[0].split(","))
    return tuple(dict.fromkeys(filter(None, names)))


def read_id(value: str) -> str | None:
    return _bare(value.partition("\n")[0].partition("<!--")[0]) or None


def read_blockers(value: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The ids in a `Blocked by` value, and its parts that are not ids."""
    if not value or _NO_BLOCKER.match(value):
        return (), ()
    ids, others = [], []
    for name in read_names(value):
        bare = name.rstrip(".`")
        if _ID.fullmatch(bare) and bare.lower() not in ("tbd", "unknown"):
            ids.append(bare)
        else:
            others.append(name)
    return tuple(ids), tuple(others)


def read_paths(value: str) -> list[str]:
    """The paths in a value that may also hold remarks about them."""
    paths = []
    for quoted, plain in _PATH_PART.findall(value):
        if quoted:
            paths.append(quoted.strip())
        elif words := _bare(plain).split():
            alone = len(words) == 1 and "`" not in value and not _NO_BLOCKER.match(words[0])
            paths += [word for word in words if alone or "/" in word or "." in word.strip(".")]
    return [_LINE_NUMBERS.sub("", path) for path in paths if path and path[0] != "(" and path[-1] != ")"]
