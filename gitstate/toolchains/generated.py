"""Which paths tools produce, as opposed to people."""

import re

from gitstate.model.caches import is_cache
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
    "Cargo.toml": re.compile(r"target/|Cargo\.lock$"),
    "go.mod": re.compile(r"(vendor|bin|dist)/"),
    "composer.json": re.compile(r"vendor/"),
    "Gemfile": re.compile(r"(vendor|\.bundle)/"),
    "pom.xml": re.compile(r"target/"),
    "mix.exs": re.compile(r"(_build|deps)/"),
    "CMakeLists.txt": _BUILD_OUTPUT,
    **dict.fromkeys(("build.gradle", "build.gradle.kts"), re.compile(r"(build|\.gradle)/")),
    **dict.fromkeys(MAKEFILES, _BUILD_OUTPUT),
}
MANIFESTS = tuple(name for name in _OUTPUT_BESIDE if name not in MAKEFILES)


def is_generated(path: str, project: Project) -> bool:
    """Whether an untracked path is, or lies in, a dependency, cache or build folder."""
    if is_cache(path):
        return True
    parts = path.split("/")
    for depth in range(len(parts)):
        rest = "/".join(parts[depth:])
        producers = {manifest for manifest, output in _OUTPUT_BESIDE.items() if output.match(rest)}
        if producers and not producers.isdisjoint(project.names("/".join(parts[:depth]))):
            return True
    return False
