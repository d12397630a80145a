"""Recognising caches and other paths that are never source code."""

import re

TOOLS = ".grind-tools"
"""Where a worktree gets a package manager that the machine lacks."""

_CACHE = re.compile(
    rf"(^|/)(node_modules|__pycache__|[^/]+\.egg-info|{re.escape(TOOLS)}"
    r"|\.(venv|tox|nox|eggs|hypothesis|pdm-build|(pytest|mypy|ruff|import_linter)_cache)"
    r"|\.(turbo|parcel-cache|pnpm-store|nyc_output|yarn/unplugged|husky/_))(/|$)"
    r"|(^|/)([^/]+\.(pyc|tsbuildinfo)|\.(coverage|eslintcache|pdm-python|yarn/install-state\.gz))$"
    r"|^target/(debug|release)/(deps|build|incremental|\.fingerprint)/"
    r"|^target/(CACHEDIR\.TAG$|\.rustc_info\.json$|\.rustdoc_fingerprint\.json$)"
)


def is_cache(path: str) -> bool:
    """Whether a path is never source, even if the project forgot to ignore it."""
    return bool(_CACHE.search(path))
