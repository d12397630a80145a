"""The programs that setup can count on, and the place for those it has to fetch."""

import os
import shutil

# Package managers that the machine lacks go here, on the slot's PATH, since scripts and hooks call them too.
from gitstate.model.caches import TOOLS

CREATE_TOOLS = f"mkdir -p {TOOLS}/bin && echo '*' > {TOOLS}/.gitignore"

# Holds the interpreter of the Python environment that the user had active.
USER_PYTHON = "GIT_GRIND_USER_PYTHON"

_REBUILT_BY_SETUP = ("/.venv/bin", f"/{TOOLS}/bin")


def find_program(name: str, path: str) -> str | None:
    lasting = [entry for entry in path.split(os.pathsep) if not entry.endswith(_REBUILT_BY_SETUP)]
    return shutil.which(name, path=os.pathsep.join(lasting))


def either(*commands: str) -> str:
    """Tries each command until one succeeds; safe to chain with `&&`."""
    return "{ " + " || ".join(commands) + "; }"
