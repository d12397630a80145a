"""Which paths tools produce, as opposed to people."""

import fnmatch
import glob
import re
from posixpath import join
from typing import NamedTuple

from gitstate.model.caches import is_cache
from gitstate.toolchains import dotnet
from gitstate.toolchains.make import MAKEFILES
from gitstate.toolchains.project import Project, matching

_PYTHON_OUTPUT = re.compile(
    r"(build|dist|htmlcov|venv|__pypackages__)/|coverage\.xml$|(uv|poetry|pdm)\.lock$"
)
_NODE_OUTPUT = re.compile(
    r"(build|dist|out|coverage|\.(next|nuxt|output|svelte-kit|angular|astro|cache|yarn))/"
    r"|(\.pnp\.[\w.]+|package-lock\.json|yarn\.lock)$"
)
_BUILD_OUTPUT = re.compile(r"(_?build|dist|out|obj)/")
# Compilers write JavaScript and C, and Composer PHP, but few builds leave these at the top of their folder.
_BY_HAND = "sh|bash|py|rb|go|rs|java|kt|cs|exs?|swift"
_SCRIPT = re.compile(rf"(^|/)(build|bin|target|vendor|out)/[^/]+\.({_BY_HAND})$")
_SOURCE = re.compile(rf"\.({_BY_HAND}|[cm]?[jt]sx?|[ch](pp)?|cc|php|sql)$")
_GRADLE = ("*.gradle", "*.gradle.kts")
_OUTPUT_BESIDE = {
    "pyproject.toml": _PYTHON_OUTPUT,
    "setup.py": _PYTHON_OUTPUT,
    "requirements.txt": _PYTHON_OUTPUT,
    "package.json": _NODE_OUTPUT,
    "Cargo.toml": re.compile(r"Cargo\.lock$|target/"),
    "pom.xml": re.compile(r"target/"),
    "mix.exs": re.compile(r"deps/"),
    "composer.json": re.compile(r"vendor/"),
    **dict.fromkeys(_GRADLE, _BUILD_OUTPUT),
    **dict.fromkeys(dotnet.PROJECTS, re.compile(r"(bin|obj)/")),
    "go.mod": re.compile(r"(vendor|bin|dist)/"),
    "Gemfile": re.compile(r"(vendor|\.bundle)/|Gemfile\.lock$"),
    "CMakeLists.txt": _BUILD_OUTPUT,
    **dict.fromkeys(MAKEFILES, _BUILD_OUTPUT),
}


class _Output(NamedTuple):
    """A place that a tool writes at every build."""

    path: re.Pattern[str]
    manifests: tuple[str, ...]
    """Globs for a file beside it that shows the tool to be in use."""
    marks: str = ""
    """Globs for what only the tool would put inside. Without any of them, the folder may be source."""


_OWNED_BY_TOOL = (
    _Output(re.compile(r"target/"), ("pom.xml",), "*classes maven-* generated-*sources *.jar"),
    _Output(re.compile(r"target/"), ("Cargo.toml",), "CACHEDIR.TAG .rustc_info.json */.fingerprint"),
    _Output(re.compile(r"build/"), _GRADLE, "classes tmp reports generated intermediates kotlin libs/*.jar"),
    _Output(re.compile(r"\.(gradle|kotlin)/"), _GRADLE),
    _Output(re.compile(r"(bin|obj)/(\w+/)?(Debug|Release)/|TestResults/"), dotnet.PROJECTS),
    _Output(re.compile(r"obj/"), dotnet.PROJECTS, "project.assets.json"),
    _Output(re.compile(r"_build/"), ("mix.exs",)),
    _Output(re.compile(r"deps/[^/]+/"), ("mix.exs",), ".hex hex_metadata.config .git"),
    _Output(re.compile(r"vendor/"), ("composer.json",), "composer/autoload_real.php"),
    _Output(re.compile(r"\.phpunit\.(cache/|result\.cache$)"), ("composer.json",)),
    _Output(re.compile(r"vendor/bundle/"), ("Gemfile",)),
    _Output(re.compile(r"\.build/"), ("Package.swift",)),
    _Output(re.compile(r"\.task/"), ("[Tt]askfile*",)),
)


def build_folder(path: str, project: Project) -> str:
    """The folder of a build tool's output that a path lies in, or "" if there is none."""
    parts = path.split("/")
    for depth in range(len(parts)):
        above, rest = "/".join(parts[:depth]), "/".join(parts[depth:])
        names = project.names(above)
        if depth and "CMakeCache.txt" in names and "CMakeLists.txt" not in names:
            return f"{above}/"
        for output, manifests, marks in _OWNED_BY_TOOL:
            if (found := output.match(rest)) and any(fnmatch.filter(names, name) for name in manifests):
                folder = join(above, found[0])
                if not marks or matching(project, (glob.escape(folder) + mark for mark in marks.split())):
                    return folder
    return ""


def scripts_in(folder: str, project: Project) -> list[str]:
    """The files at the top of a generated folder that a person is more likely to have written."""
    paths = (folder + name for name in project.names(folder)) if not is_cache(folder) else ()
    return list(filter(_SCRIPT.search, paths))


def looks_like_source(path: str) -> bool:
    return bool(_SOURCE.search(path))


def is_generated(path: str, project: Project) -> bool:
    """Whether an untracked path is, or lies in, a dependency, cache or build folder."""
    if _SCRIPT.search(path):
        return is_cache(path)
    if is_cache(path) or build_folder(path, project):
        return True
    parts = path.split("/")
    for depth in range(len(parts)):
        rest = "/".join(parts[depth:])
        producers = {manifest for manifest, output in _OUTPUT_BESIDE.items() if output.match(rest)}
        if any(fnmatch.filter(project.names("/".join(parts[:depth])), name) for name in producers):
            return True
    return False
