"""Which paths tools produce, as opposed to people."""

import re

from gitstate.runner.toolchains.make import MAKEFILES
from gitstate.runner.toolchains.programs import TOOLS
from gitstate.runner.toolchains.project import Project

_CACHE = re.compile(
    rf"(^|/)(node_modules|__pycache__|[^/]+\.egg-info|{re.escape(TOOLS)}"
    r"|\.(venv|tox|nox|eggs|hypothesis|pdm-build|(pytest|mypy|ruff|import_linter)_cache)"
    r"|\.(turbo|parcel-cache|pnpm-store|nyc_output|yarn/unplugged|husky/_))(/|$)"
    r"|(^|/)([^/]+\.(pyc|tsbuildinfo)|\.(coverage|eslintcache|pdm-python|yarn/install-state\.gz))$"
    r"|^target/(debug/|release/|tmp/|CACHEDIR\.TAG$|\.rustc_info\.json$|\.rustdoc_fingerprint\.json$)"
)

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


def is_cache(path: str) -> bool:
    """Whether a path is never source, even if the project forgot to ignore it."""
    return bool(_CACHE.search(path))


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
