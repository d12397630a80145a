"""The hooks in a CLI's own settings. They are commands that the user's next chat runs with no sandbox."""

import json
import os
import tomllib
from pathlib import Path

from gitstate.agents.needs import text_of

_SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb")


def hooks_in(path: Path) -> object:
    """What a settings file or folder has of hooks, to be compared with later. None if it has none.

    Hooks often keep logs beside their scripts, and CLIs rewrite other settings, so those are left out.
    """
    if path.name == "hooks":
        files = (file for file in path.rglob("*") if os.path.isfile(file))
        scripts = (file for file in files if file.suffix in _SCRIPTS or os.access(file, os.X_OK))
        return {file: text_of(file) for file in scripts} or None
    if not path.name.startswith(("settings.", "config.", "hooks.")):
        return None
    text = text_of(path)
    try:
        settings = tomllib.loads(text) if path.suffix == ".toml" else json.loads(text)
    except ValueError:  # Some CLIs allow comments.
        return text.partition('"hooks"')[2] or None
    hooks = settings.get("hooks") if isinstance(settings, dict) else None
    if isinstance(hooks, dict):
        hooks.pop("state", None)  # Codex notes there which hooks the user has trusted.
    return hooks or None
