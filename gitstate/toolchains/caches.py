"""Where tools keep their downloads in the sandbox, which lets them write to no folder of the user's."""

from collections.abc import Mapping
from pathlib import Path

_FOLDERS = {
    "XDG_CACHE_HOME": "xdg",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "npm_config_cache": "npm",
    "GOCACHE": "go-build",
    "GOMODCACHE": "go-modules",
}


def cache_variables(environ: Mapping[str, str], cache: Path) -> dict[str, str]:
    """The variables that send each tool to its place under `cache`."""
    return {name: str(cache / folder) for name, folder in _FOLDERS.items()}
