"""Which paths tools produce, as opposed to people."""

import fnmatch
import re
from posixpath import join

from gitstate.model.caches import is_cache
from gitstate.toolchains import dotnet
from gitstate.toolchains.make import MAKEFILES
from gitstate.toolchains.project import Project

_PYTHON_OUTPUT = re.compile(
    r"(build|dist|htmlcov|venv|__pypackages__)/|coverage\.xml$|(uv|poetry|pdm)\.lock$"
)
_NODE_OUTPUT = re.compile(
    r"(build|dist|out|coverage|\.(next|nuxt|output|svelte-kit|angular|astro|cache|yarn))/"
    r"|(\.pnp\.[\w.]+|package-lock\.json|yarn\.lock)$"
)
_BUILD_OUTPUT = re.compile(r"(_?build|dist|out|obj)/")
_OUTPUT_BESIDE = {
    "pyproject.toml": _PYTHON_OUTPUT,
    "setup.py": _PYTHON_OUTPUT,
    "requirements.txt": _PYTHON_OUTPUT,
    "package.json": _NODE_OUTPUT,
    "Cargo.toml": re.compile(r"Cargo\.lock$"),
    "go.mod": re.compile(r"(vendor|bin|dist)/"),
    "Gemfile": re.compile(r"(vendor|\.bundle)/|Gemfile\.lock$"),
    "CMakeLists.txt": _BUILD_OUTPUT,
    **dict.fromkeys(MAKEFILES, _BUILD_OUTPUT),
}
# What these tools write at every build, and would delete to clean up. Nobody keeps source there.
_OWNED_BY_TOOL = (
    (re.compile(r"target/"), ("pom.xml", "Cargo.toml")),
    (re.compile(r"(build|\.gradle|\.kotlin)/"), ("*.gradle", "*.gradle.kts")),
    (re.compile(r"(bin|obj|TestResults)/"), dotnet.PROJECTS),
    (re.compile(r"(_build|deps)/"), ("mix.exs",)),
    (re.compile(r"(vendor|\.phpunit\.cache)/|\.phpunit\.result\.cache$"), ("composer.json",)),
    (re.compile(r"vendor/bundle/"), ("Gemfile",)),
    (re.compile(r"\.task/"), ("[Tt]askfile*",)),
)


def build_folder(path: str, project: Project) -> str:
    """The folder of a build tool's output that a path lies in, or "" if there is none."""
    parts = path.split("/")
    for depth in range(len(parts)):
        above, rest = "/".join(parts[:depth]), "/".join(parts[depth:])
        names = project.names(above)
        if depth and "CMakeCache.txt" in names:
            return f"{above}/"
        for output, manifests in _OWNED_BY_TOOL:
            if (found := output.match(rest)) and any(fnmatch.filter(names, glob) for glob in manifests):
                return join(above, found[0])
    return ""


def is_generated(path: str, project: Project) -> bool:
    """Whether an untracked path is, or lies in, a dependency, cache or build folder."""
    if is_cache(path) or build_folder(path, project):
        return True
    parts = path.split("/")
    for depth in range(len(parts)):
        rest = "/".join(parts[depth:])
        producers = {manifest for manifest, output in _OUTPUT_BESIDE.items() if output.match(rest)}
        if producers and not producers.isdisjoint(project.names("/".join(parts[:depth]))):
            return True
    return False
