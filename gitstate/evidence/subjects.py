"""What a change removes from the code, so that a test of it may go too."""

import re
from collections.abc import Sequence
from posixpath import basename, dirname, splitext

from gitstate.evidence.edits import Edit
from gitstate.evidence.names import belongs_to_tests, is_code
from gitstate.evidence.outline import outline

_TERM = re.compile(r"--[a-z][\w-]+|\w+")
_DEFINED = re.compile(
    r"(?m)\b(?:def|class|function|func|fn|fun|struct|enum|interface|trait|module) +(?:\([^)]*\) +)?(\w{2,})"
    r"(?= *[(<:{\[]| extends| *$)"
    r"|^(?:export |pub )?(?:(?:const|let|var|type|static) )?(\w{3,}) *(?:[:=]|\(\) *\{|struct|interface)"
    r"|^(?:\w+[ *]+)+(\w{3,})\([^;\n]*$"
    r"|^\s*(?:public|internal|protected) [\w<>\[\], ]*?(\w{3,})\("
    r"|(?<![\w-])(--[a-z][\w-]+)"
)


def removed_subjects(edits: Sequence[Edit]) -> frozenset[str]:
    """The modules, definitions and command-line flags that the changed code no longer mentions."""
    defined: set[str] = set()
    mentioned: set[str] = set()
    for edit in edits:
        if belongs_to_tests(edit.path) or not is_code(edit.path) or edit.is_huge:
            continue
        defined.update(x[x.lastindex or 0] for x in _DEFINED.finditer(_without_tests(edit.path, edit.old)))
        mentioned.update(terms(_without_tests(edit.path, edit.new)))
        (defined if edit.new is None else mentioned).add(module_name(edit.path))
    return frozenset(defined - mentioned)


def terms(text: str) -> set[str]:
    return set(_TERM.findall(text))


def module_name(path: str) -> str:
    """The name of a file's module. For a test file, it is the module that the file is named after."""
    stem = splitext(basename(path))[0]
    if stem in ("__init__", "index", "mod"):
        return basename(dirname(path))
    return re.sub(r"^test[_-]|[_.-](test|spec)$|Tests?$", "", stem).replace("-", "_")


def _without_tests(path: str, text: str | None) -> str:
    if path.endswith(".rs"):
        return "".join(part.text for part in outline(path, text) if not part.name)
    return text or ""
