"""Real third-party programs for tests, installed on first use into the ignored `.tools` folder."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / ".tools"
# Read on import, before any test swaps the environment for a hermetic one.
MACHINE_ENVIRON = dict(os.environ)


def program(name):
    """One of this machine's. Without it the test is skipped, or in CI fails."""
    found = shutil.which(name, path=MACHINE_ENVIRON["PATH"])
    if not found:
        (pytest.fail if "CI" in MACHINE_ENVIRON else pytest.skip)(f"needs {name}")
    return found


def from_npm(*packages):
    """The folder with the programs of these pinned packages."""
    return _install(packages, "npm", lambda to: ["install", "--prefix", to, *packages]) / "node_modules/.bin"


def from_pypi(*packages):
    """The folder with their programs, in a virtualenv of their own."""
    script = '"$0" -m venv "$1" && to=$1 && shift && "$to/bin/pip" install --quiet "$@"'
    return _install(packages, "sh", lambda to: ["-c", script, sys.executable, to, *packages]) / "bin"


def from_conda(*packages):
    return (
        _install(packages, "micromamba", lambda to: ["create", "-yp", to, "-c", "conda-forge", *packages])
        / "bin"
    )


def _install(packages, installer, arguments):
    executable = program(installer)
    folder = TOOLS / "".join(c if c.isalnum() or c == "." else "-" for c in "-".join(packages)).strip("-")
    TOOLS.mkdir(exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            shutil.rmtree(folder, ignore_errors=True)
            subprocess.run([executable, *arguments(folder)], env=MACHINE_ENVIRON, check=True)
            (folder / "installed").touch()
    return folder
