"""The hooks that setup installs in a private git directory, as husky and lefthook do."""

import os
import re
from pathlib import Path

from msgspec import Struct

from gitstate.files import read_plain_file

COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
_LONGEST = 1 << 16


class InstalledHooks(Struct, frozen=True):
    """The hooks that setup installed.

    They are restored whenever the private git directory is rebuilt, but the user's own hooks come first.
    """

    path: str = ""
    """The value of `core.hooksPath`."""
    scripts: dict[str, str] = {}

    @property
    def config(self) -> bytes:
        return os.fsencode(f"[core]\n\thooksPath = {self.path}\n") if self.path else b""


def read_installed_hooks(git_dir: Path, users_hooks: Path) -> InstalledHooks:
    """The files are read as text, so nothing in them is run."""
    config = (read_plain_file(git_dir / "config", _LONGEST) or b"").decode(errors="replace")
    # We quote every value that we write, and git quotes no plain path.
    paths = re.findall(r"(?im)^\thookspath = ([\w./-]+)$", config)
    names = (name for name in COMMIT_HOOKS if not os.access(users_hooks / name, os.X_OK))
    texts = {name: read_plain_file(git_dir / "hooks" / name, _LONGEST) for name in names}
    scripts = {name: text.decode(errors="replace") for name, text in texts.items() if text}
    return InstalledHooks(paths[-1] if paths else "", scripts)
