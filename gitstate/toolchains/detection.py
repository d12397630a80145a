"""Puts together what each toolchain finds in a project."""

import hashlib
import shlex
from typing import Protocol

from gitstate.toolchains import cargo, go, make, node, python
from gitstate.toolchains.project import CachedProject, Project
from gitstate.toolchains.subprojects import Subproject, subprojects


class Toolchain(Protocol):
    """What the module for a language or build tool provides. A project without it gets empty answers."""

    def verification(self, project: Project) -> list[str]: ...

    def setup(self, project: Project, path: str) -> list[str]: ...

    def setup_files(self, project: Project) -> list[str]: ...


TOOLCHAINS: tuple[Toolchain, ...] = (python, node, cargo, go)
_UNTESTED: tuple[list[str], ...] = ([], ["build"])
"""Make targets that leave the tests to the toolchains."""


def detect_verification(project: Project) -> str:
    """The shell command that verifies the project, or "" if nothing does."""
    project = CachedProject(project)
    commands = _verification(project)
    if make.verifying_targets(project) in _UNTESTED:
        commands += [part.within(_verification(part)) for part in _parts(project)]
    return " && ".join(commands)


def detect_setup(project: Project, path: str) -> str:
    """The shell command that installs the project's dependencies, given the PATH it will run with."""
    project = CachedProject(project)
    parts = _parts(project)
    in_parts = [part.within(commands) for part in parts if (commands := _setup(part, path))]
    in_python = [part.folder for part in parts if python.traits(part)]
    if len(in_python) == 1 and not python.traits(project):  # For agents, and for a Makefile at the top.
        in_parts.append(f"rm -rf .venv && ln -s {shlex.quote(f'./{in_python[0]}/.venv')} .venv")
    return " && ".join(_setup(project, path) + in_parts)


def setup_fingerprint(project: Project) -> str:
    """Changes when setup has to run again."""
    project, digest = CachedProject(project), hashlib.sha256()
    for part in (Subproject(project, ""), *_parts(project)):
        # A first test, or a first use of pytest, changes Python's setup without changing a manifest.
        digest.update(repr((part.folder, python.traits(part))).encode())
        for toolchain in TOOLCHAINS:
            for path in toolchain.setup_files(part):
                if (content := part.read(path)) is not None:
                    digest.update(f"{path!r} {len(content)}\n".encode() + content)
    return digest.hexdigest()


def _parts(project: Project) -> list[Subproject]:
    """One that has no checks needs no setup either."""
    return [part for part in subprojects(project) if _verification(part)]


def _verification(project: Project) -> list[str]:
    targets = make.verifying_targets(project)
    commands = [make.command(project, target) for target in targets]
    if targets in _UNTESTED:
        commands += [command for toolchain in TOOLCHAINS for command in toolchain.verification(project)]
    return commands


def _setup(project: Project, path: str) -> list[str]:
    return [command for toolchain in TOOLCHAINS for command in toolchain.setup(project, path)]
