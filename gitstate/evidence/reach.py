"""Following the verify command through the make targets, package scripts and shell scripts that it runs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from posixpath import basename, dirname, join

from gitstate.evidence.edits import Reader, decoded
from gitstate.evidence.manifests import joined, json_object, make_parts, package_scripts

MAKEFILE = re.compile(r"(GNUm|[Mm])akefile|.*\.mk|\.?[Jj]ustfile")
_ENTRY_POINTS = ("GNUmakefile", "makefile", "Makefile", "justfile", "Justfile", "package.json")
SCRIPT = re.compile(
    r"(?i)(.*[/_.-])?(checks?|(run)?tests?|verify|validate|ci|lint)([/_-][\w-]+)?(\.(sh|bash|py|[cm]?js))?"
)
_DEFAULT_GOAL = "default goal"


def reached_words(command: str, paths: Sequence[str], read: Reader) -> set[str]:
    """Every word of the commands that it runs, and some more. It looks at the top, and beside `paths`."""
    bodies, reached, texts = _bodies(paths, read), set[str](), [command]
    while texts:
        text = texts.pop()
        words = {word.removeprefix("./") for word in re.findall(r"[\w./:-]*\w", text)}
        words |= {f"{when}{word}" for word in words for when in ("pre", "post")}
        if re.search(r"\b(make|just)\s*($|[;&|)])", text):
            words.add(_DEFAULT_GOAL)
        for word in words - reached:
            is_script = SCRIPT.fullmatch(word) and not word.startswith(("/", ".."))
            texts += filter(None, (bodies.get(word), decoded(read(word)) if is_script else None))
        reached |= words
    return reached


def _bodies(paths: Sequence[str], read: Reader) -> dict[str, str]:
    """The text of each make target, make variable and package script."""
    files = {join(folder, name) for folder in {"", *map(dirname, paths)} for name in _ENTRY_POINTS}
    bodies = defaultdict[str, str](str)
    for path in files | {path for path in paths if MAKEFILE.fullmatch(basename(path))}:
        text = decoded(read(path)) or ""
        parts = package_scripts(json_object(text)) if path.endswith(".json") else joined(make_parts(text))
        for names, body in parts.items():
            for name in names.split():
                bodies[name] += f" {body}"
        if first := next((name for name, body in parts.items() if name[:1].isalpha() and "\n\t" in body), ""):
            bodies[_DEFAULT_GOAL] += f" {first} all"
    return bodies
