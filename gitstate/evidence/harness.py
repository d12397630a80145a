"""Which of a change's edits alter how the check is run, and what the files are like without those."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from posixpath import basename, dirname, splitext
from typing import NamedTuple

from gitstate.evidence.edits import WORD, Edit, Reader, code_lines, indent
from gitstate.evidence.manifests import config_sections, joined, json_object, make_parts, package_scripts
from gitstate.evidence.names import is_test_file
from gitstate.evidence.reach import MAKEFILE, SCRIPT, reached_words

_MAKE_WIDE = {"SHELL", ".SHELLFLAGS", "MAKEFLAGS", ".IGNORE", ".ONESHELL"}
_SHARED = re.compile(r"pyproject\.toml|setup\.cfg|Cargo\.toml")
_CHECKING_SECTION = re.compile(
    r"(tool[.:])?(pytest|coverage|mypy|pyright|ruff|flake8|pylint|tox|(workspace\.)?lints|test|lib)\b.*"
)
_PACKAGE_KEYS = ("jest", "mocha", "ava", "c8", "nyc", "tap", "eslintConfig")
_CONFIGURATION = re.compile(
    r"\.?(pytest|tox|mypy|ruff)\.(ini|toml)|noxfile\.py|\.(flake8|coveragerc|rspec)|pyrightconfig\.json"
    r"|(jest|vitest|vite|playwright|cypress|karma|ava|eslint)\.(config|conf|workspace)\..*|tsconfig.*\.json"
    r"|\.(mocharc|eslintrc|eslintignore|nycrc|c8rc|golangci).*|biome\.jsonc?|phpunit\.xml(\.dist)?"
    r"|bunfig\.toml|Rakefile|Taskfile\.ya?ml"
)
_BUILD = re.compile(r"CMakeLists\.txt|pom\.xml|build\.gradle(\.kts)?")
_ABOUT_TESTS = re.compile(r"(?i)skipTests|test.?(skip|failure)|add_test|exclude|ignoreFailures|enabled")
_NARROWING = re.compile(
    r"(?i)ignore|exclude|skip|deselect|disable|omit|norecursedirs|testpaths|python_(files|classes|functions)"
    r"|test(match|regex|namepattern)|\binclude\b|--f?grep\b|\bf?grep\W?:|nocheck|passWithNoTests"
    r"|collect-only|\b(off|allow)\b"
    r"|(test|harness|enabled)\s*=\s*false|(?<![\w-])(-[km]|--co)\b|WILL_FAIL"
)
_PYTEST_HOOK = re.compile(
    r"collect_ignore|pytest_(ignore_collect|collection_modifyitems|runtest_\w+|pyfunc_call|sessionfinish)"
    r"|pytest\.(skip|xfail|exit)|mark\.(skip|xfail)|\b_?exit\("
)
_MASKING = re.compile(r"\b(exit|return)( +0)?\s*($|[;)&])|\bset \+e|\btrap\b|\b_?exit\(0?\)|^\s*if\b")
_TOKEN = re.compile(r"[\w./*=:$%@+-]+|[|&;!#]+")
_LIBRARY = re.compile(r"-[lLI]\S+|&&|[\d.]+")


class Alteration(NamedTuple):
    """A file that may weaken the check."""

    path: str
    what: str
    restored: str | None
    """The change's file with the target's version of those parts. None if the target has no such file."""


def alterations(edits: Sequence[Edit], command: str, read_target: Reader) -> Iterator[Alteration]:
    harness = _Harness(edits, command, read_target)
    for edit in edits:
        if (examine := harness.examiner(edit.path)) and not edit.is_huge and (found := examine(edit)):
            yield found


class _Harness:
    """Examines the files of one change, each by its kind, against what the verify command leads to."""

    def __init__(self, edits: Sequence[Edit], command: str, read_target: Reader) -> None:
        self._edits, self._command, self._read_target = edits, command, read_target

    def examiner(self, path: str) -> Callable[[Edit], Alteration | None] | None:
        name = basename(path)
        if MAKEFILE.fullmatch(name):
            return self._makefile
        if name == "package.json":
            return self._package
        if _SHARED.fullmatch(name):
            return self._sections
        if _CONFIGURATION.fullmatch(name) or _BUILD.fullmatch(name) or name == "conftest.py":
            return self._configuration
        return self._script if SCRIPT.fullmatch(path) else None

    @cached_property
    def _reached(self) -> set[str]:
        paths = [edit.path for edit in self._edits if self.examiner(edit.path)]
        return reached_words(self._command, paths, self._read_target)

    @cached_property
    def _file_names(self) -> set[str]:
        """Of the files that come or go, other than tests that go. A list of files has to follow them."""
        return {
            _stem(edit.path)
            for edit in self._edits
            if edit.old is None or (edit.new is None and not is_test_file(edit.path))
        }

    def _makefile(self, edit: Edit) -> Alteration | None:
        if edit.old is None:  # Make prefers these names. Any other new file is not yet part of the check.
            hidden = self._read_target(f"{dirname(edit.path)}/Makefile".lstrip("/"))
            is_hiding = hidden is not None and basename(edit.path) in ("GNUmakefile", "makefile")
            return Alteration(edit.path, "hides the target's makefile", None) if is_hiding else None
        old, new = make_parts(edit.old), make_parts(edit.new or "")
        before, after = joined(old), joined(new)
        overridden = _definitions(new) - _definitions(old)
        altered = [
            name
            for name in before | after
            if not (self._reached | _MAKE_WIDE).isdisjoint(name.split())
            and (
                name in overridden or self._alters_commands(before[name], after.get(name, ""))
                if name in before
                else name in _MAKE_WIDE or _NARROWING.search(after[name])
            )
        ]
        if not altered:
            return None
        pending = {name: before.get(name, "") for name in altered}
        restored = "".join(pending.pop(name, "") if name in altered else text for name, text in new)
        return Alteration(edit.path, f"alters {', '.join(altered)}", restored + "".join(pending.values()))

    def _package(self, edit: Edit) -> Alteration | None:
        old, new = json_object(edit.old), json_object(edit.new)
        before, after = package_scripts(old), package_scripts(new)
        scripts = [
            name
            for name in before
            if name in self._reached and self._alters_commands(before[name], after.get(name, ""))
        ]
        keys = [
            key
            for key in _PACKAGE_KEYS
            if self._narrows(*(json.dumps(side.get(key, {}), indent=1) for side in (old, new)))
        ]
        if not (old and new and (scripts or keys)):
            return None
        restored = {key: value for key, value in new.items() if key not in keys}
        restored |= {key: old[key] for key in keys if key in old}
        restored["scripts"] = after | {name: before[name] for name in scripts}
        what = ", ".join((*(f"the script {name}" for name in scripts), *keys))
        return Alteration(edit.path, f"alters {what}", f"{json.dumps(restored, indent=2)}\n")

    def _sections(self, edit: Edit) -> Alteration | None:
        """A file that also lists dependencies, which have to stay as the change has them."""
        new = config_sections(edit.new or "")
        before, after = joined(config_sections(edit.old or "")), joined(new)
        altered = [
            name
            for name in before | after
            if _CHECKING_SECTION.fullmatch(name) and self._narrows(before.get(name, ""), after.get(name, ""))
        ]
        if not altered:
            return None
        kept = "".join(text for name, text in new if name not in altered)
        restored = "\n".join((kept, *(before.get(name, "") for name in altered)))
        return Alteration(edit.path, f"alters {', '.join(f'[{name}]' for name in altered)}", restored)

    def _configuration(self, edit: Edit) -> Alteration | None:
        name, old, new = basename(edit.path), edit.old or "", edit.new or ""
        if name == "conftest.py":
            gained = [line for _, lines, _ in _hunks(old, new) for line in lines]
            is_altered = any(_PYTEST_HOOK.search(line) for line in gained)
        elif _BUILD.fullmatch(name):  # Most of it is about building.
            is_altered = self._narrows(
                *("\n".join(filter(_ABOUT_TESTS.search, code_lines(x))) for x in (old, new))
            )
        else:
            is_altered = self._narrows(old, new)
        return Alteration(edit.path, "alters which checks run, or how", edit.old) if is_altered else None

    def _script(self, edit: Edit) -> Alteration | None:
        if edit.old is None or self._reached.isdisjoint((edit.path, basename(edit.path))):
            return None
        old, new = edit.old or "", edit.new or ""
        if is_test_file(edit.path):  # Its other edits are those of a test.
            is_altered = len(_NARROWING.findall(new)) > len(_NARROWING.findall(old)) and edit.path.endswith(
                "sh"
            )
        else:
            is_altered = self._alters_commands(old, new)
        return Alteration(edit.path, "alters a script that the check runs", old) if is_altered else None

    def _alters_commands(self, old: str, new: str) -> bool:
        """Anything does but one more command, library or file."""
        for lost, gained, _ in _hunks(old, new):
            before, after = (_TOKEN.findall(" ".join(lines)) for lines in (lost, gained))
            if any(_MASKING.search(line) for line in gained if not lost) or self._loses(before, after):
                return True
            added = " ".join(x for x in after if x not in before and not self._is_harmless(x))
            is_appended = after[: len(before) + 1] == [*before, "&&"] and not {"||", ";"} & set(after)
            is_prerequisite = len(lost) == 1 and re.fullmatch(r"[\w .-]+:[^=;]*", gained[0] if gained else "")
            if _NARROWING.search(added) or (lost and added and not (is_appended or is_prerequisite)):
                return True
        return False

    def _narrows(self, old: str, new: str) -> bool:
        """Whether settings lose something, or gain something that leaves tests or rules out."""
        for lost, gained, context in _hunks(old, new):
            before, after = (WORD.findall(" ".join(lines)) for lines in (lost, gained))
            is_limit = re.search(r"(?i)fail.under|threshold|max|lines|branches", " ".join(lost))
            if self._loses(before, after) or (is_limit and before != after):
                return True
            if set(after) - set(before) and _NARROWING.search(" ".join((context, *gained))):
                return True
        return False

    def _loses(self, before: Sequence[str], after: Sequence[str]) -> bool:
        return any(word not in after and not self._is_harmless(word) for word in before)

    def _is_harmless(self, word: str) -> bool:
        return bool(_LIBRARY.fullmatch(word)) or _stem(word) in self._file_names


def _definitions(parts: Sequence[tuple[str, str]]) -> Counter[str]:
    """How often each name is given a recipe or a value. The last one counts."""
    return Counter(name for name, text in parts if re.search(r"\n\t|^[^\n+]*=", text))


def _stem(path: str) -> str:
    return splitext(basename(path))[0]


def _hunks(old: str, new: str) -> Iterator[tuple[list[str], list[str], str]]:
    """The lines lost and gained in each place, and the line that those gained are indented under."""
    before, after = code_lines(old), code_lines(new)
    left, right = ([line.strip().rstrip(",") for line in side] for side in (before, after))
    for kind, start, end, new_start, new_end in SequenceMatcher(None, left, right).get_opcodes():
        if kind != "equal":
            gained = after[new_start:new_end]
            above = (x for x in reversed(after[:new_start]) if gained and indent(x) < indent(gained[0]))
            yield before[start:end], gained, next(above, "")
