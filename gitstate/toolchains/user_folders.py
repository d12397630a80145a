"""Where a user's tools keep their files."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class UserFolders:
    """The user's folders for configuration, data and caches: under HOME, unless a variable names another."""

    environ: Mapping[str, str]

    @property
    def home(self) -> Path:
        return Path(self.environ.get("HOME") or Path.home())

    @property
    def config(self) -> Path:
        return self.named("XDG_CONFIG_HOME", ".config")

    @property
    def data(self) -> Path:
        return self.named("XDG_DATA_HOME", ".local/share")

    @property
    def state(self) -> Path:
        return self.named("XDG_STATE_HOME", ".local/state")

    @property
    def cache(self) -> Path:
        return self.named("XDG_CACHE_HOME", ".cache")

    @property
    def native_config(self) -> Path:
        """The folder for configuration, for tools that follow Apple's layout on macOS."""
        return self.home / "Library/Application Support" if sys.platform == "darwin" else self.config

    @property
    def native_cache(self) -> Path:
        return self.home / "Library/Caches" if sys.platform == "darwin" else self.cache

    @property
    def cargo(self) -> Path:
        return self.named("CARGO_HOME", ".cargo")

    def named(self, variable: str, default: str | Path) -> Path:
        """The first path in a variable, else the default, which may be relative to HOME."""
        value = self.environ.get(variable, "").partition(os.pathsep)[0]
        return Path(value) if os.path.isabs(value) else self.home / default
