"""Projects in subfolders, such as `backend/` and `apps/web/`."""

import re
import shlex
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, takewhile
from posixpath import join

from gitstate.model.caches import TOOLS
from gitstate.toolchains import go, node, python_requirements, task_runners
from gitstate.toolchains.checks import Checks, Toolchain, checks_of
from gitstate.toolchains.make import MAKEFILES
from gitstate.toolchains.project import Project, has_any, matching
from gitstate.toolchains.stacks import STACKS
from gitstate.toolchains.suite_needs import check_script

_MANIFESTS = ("pyproject.toml", "setup.py", "requirements.txt", "package.json", "Cargo.toml", "go.mod")
_OTHER_SIGNS = (*python_requirements.MANIFESTS, *MAKEFILES, "go.work")
# The tests of such a project are not found, and those of some tool deep inside it must not pass for them.
_OTHER_BUILDS = """
    Package.swift meson.build build.sbt build.zig pubspec.yaml MODULE.bazel WORKSPACE configure.ac stack.yaml
    cabal.project dune-project rebar.config project.clj deps.edn
"""
# Their checks say nothing about the repository's own code, or are the top's.
_INCIDENTAL = re.compile(
    r"(?i)docs?|examples?|samples?|demos?|templates?|tests?|testdata|_*fixtures_*|bench(es|marks?)?|fuzz"
    r"|vendor|(third|3rd)[_-]?party|extern(al)?|deps|node_modules|v?env|_?build|dist|target|__pycache__"
    r"|(?!\w[\w.]*\.\w*tests?$).*[.].*"
)
_MOST_SEARCHED = 500


@dataclass(frozen=True)
class Subproject:
    """One subfolder of a project, seen as a project of its own."""

    whole: Project
    folder: str

    def names(self, folder: str = "") -> list[str]:
        return self.whole.names(join(self.folder, folder).rstrip("/"))

    def read(self, path: str) -> bytes | None:
        return self.whole.read(join(self.folder, path))

    def within(self, commands: Sequence[str]) -> str:
        """Runs them in its folder, with its own programs first."""
        path = f'PATH="$PWD/.venv/bin:$PWD/{TOOLS}/bin:$PATH"'
        enter = shlex.join(["cd", f"./{self.folder}"])
        return f"({' && '.join((enter, path, *commands))})"


def subprojects(project: Project) -> list[Subproject]:
    """The projects in subfolders that have checks. There are none if the top has a manifest and tests."""
    children = [child for child in _children(Subproject(project, "")) if child.names()]
    if not children:
        return []
    top, has_manifest = checks_of(project), _has_manifest(project)
    if has_manifest and (top.has_tests or has_any(project, "CMakeLists.txt")):
        return []
    # Under the top's own command they are only set up, so a deep one counts if that command names it.
    script = check_script(project, " && ".join(top.commands)) if top.is_own_command else None
    is_other_build = has_any(project, *_OTHER_BUILDS.split())
    found: list[Subproject] = []
    waiting = deque((child, frozenset[Toolchain]()) for child in children)
    for _ in range(_MOST_SEARCHED):
        if not waiting:
            break
        part, tested_above = waiting.popleft()
        checks = checks_of(part) if part.names() and _is_project(part) else Checks([])
        is_member = bool(tested_above) and checks.tested_by <= tested_above
        # A mere build counts only directly under a top with no manifest. Elsewhere it is often a member's.
        is_lone_build = bool(checks.commands) and not has_manifest and "/" not in part.folder
        if (checks.has_tests or is_lone_build) and not is_member:
            found.append(part)
        if not (is_other_build or checks.is_own_command):
            below = (child for child in _children(part) if script is None or child.folder in script)
            waiting += ((child, tested_above | checks.tested_by) for child in below)
    return found


def uncovered(project: Project, paths: Iterable[str]) -> list[Subproject]:
    """The projects that hold these files, and whose tests the top's own tests leave out."""
    found: list[Subproject] = []
    for folder in sorted({folder for path in paths for folder in _folders_above(path)}):
        part = Subproject(project, folder)
        if _is_project(part) and not any(folder.startswith(f"{x.folder}/") for x in found):
            checks = checks_of(part)
            if checks.has_tests and not _is_reached(project, checks):
                found.append(part)
    return found


def _is_reached(project: Project, checks: Checks) -> bool:
    """Whether the detected command has these checks, or the project's own command stands for them."""
    top = checks_of(project)
    if top.is_own_command or not (_has_manifest(project) and top.has_tests):
        return True
    # `go test` stops at another module, and `npm test` enters only workspaces. Other tools go on down.
    stops: set[Toolchain] = set() if has_any(project, "go.work") else {go}
    if not (
        has_any(project, "pnpm-workspace.yaml") or b'"workspaces"' in (project.read("package.json") or b"")
    ):
        stops.add(node)
    return not checks.is_own_command and checks.tested_by <= top.tested_by - stops


def _folders_above(path: str) -> Iterable[str]:
    return accumulate(takewhile(_may_be_a_project, path.split("/")[:-1]), join)


def _children(part: Subproject) -> list[Subproject]:
    return [
        Subproject(part.whole, join(part.folder, name)) for name in filter(_may_be_a_project, part.names())
    ]


@lru_cache(maxsize=2**14)
def _may_be_a_project(name: str) -> bool:
    return name.isprintable() and not _INCIDENTAL.fullmatch(name)


def _has_manifest(project: Project) -> bool:
    return has_any(project, *_MANIFESTS) or any(stack.is_used_by(project) for stack in STACKS)


def _is_project(project: Project) -> bool:
    return bool(
        has_any(project, *_OTHER_SIGNS)
        or _has_manifest(project)
        or python_requirements.requirements_files(project)
        or matching(project, task_runners.MANIFESTS)
    )
