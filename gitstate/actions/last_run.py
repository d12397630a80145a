"""The settings that this clone's last run was given, so that the board can start another like it."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from gitstate.actions.workspace import Workspace
from gitstate.files import read_if_present, write_atomically
from gitstate.settings import SETTINGS, switch

_UNSHOWN = ("_url", "_command", "setup")


class LastRun(NamedTuple):
    """A run's settings by name, apart from those in configuration, which the next run reads for itself."""

    flags: dict[str, str]
    variables: dict[str, str]
    """With any flag that holds a secret. They stay out of a command line, which any process could read."""

    def arguments(self) -> list[str]:
        words = []
        for name, value in self.flags.items():
            setting = SETTINGS[name]
            if setting.parse is switch:
                words.append(setting.flag if switch(value) else setting.off_flag)
            else:
                words.append(f"{setting.flag}={value}")
        return words

    def describe(self) -> str:
        """Anyone who can see the board can read this, so it leaves out what may hold a secret."""
        given = self.variables | self.flags
        shown = {name: "..." if name.endswith(_UNSHOWN) else value for name, value in given.items()}
        return " ".join(("git grind run", *LastRun(shown, {}).arguments()))

    def as_variables(self, names: Collection[str]) -> dict[str, str]:
        given = self.variables | self.flags
        return {SETTINGS[name].variable: value for name, value in given.items() if name in names}


def remember_run(workspace: Workspace, target: str) -> None:
    flags, variables = {}, {}
    for name, setting in SETTINGS.items():
        value, source = workspace.settings.lookup(setting)
        if source == setting.flag and setting.conceal(value) == value:
            flags[name] = value
        elif source == setting.flag or source.isupper():
            variables[name] = value
    write_atomically(_path(workspace), json.dumps([flags | {"target": target}, variables]).encode())


def last_run(workspace: Workspace) -> LastRun | None:
    if not (data := read_if_present(_path(workspace))):
        return None
    return LastRun(*({name: x[name] for name in x if name in SETTINGS} for x in json.loads(data)))


def _path(workspace: Workspace) -> Path:
    return workspace.folder / "last-run.json"
