"""Puts together what each toolchain finds in a project."""

import hashlib
from typing import Protocol

from gitstate.runner.toolchains import cargo, go, make, node, python
from gitstate.runner.toolchains.project import Project, Remembered


class Toolchain(Protocol):
    """Each answer is empty for a project that does not use the toolchain."""

    def verification(self, project: Project) -> list[str]: ...

    def setup(self, project: Project, path: str) -> list[str]: ...

    def setup_files(self, project: Project) -> list[str]: ...


TOOLCHAINS: tuple[Toolchain, ...] = (python, node, cargo, go)


def detect_verification(project: Project) -> str:
    """The shell command that verifies the project, or "" if nothing does."""
    project = Remembered(project)
    targets = make.verifying_targets(project)
    commands = [make.command(project, target) for target in targets]
    if targets in ([], ["build"]):
        commands += [command for toolchain in TOOLCHAINS for command in toolchain.verification(project)]
    return " && ".join(commands)


def detect_setup(project: Project, path: str) -> str:
    """The shell command that installs the project's dependencies, given the PATH it will run with."""
    project = Remembered(project)
    return " && ".join(command for toolchain in TOOLCHAINS for command in toolchain.setup(project, path))


def setup_fingerprint(project: Project) -> str:
    """Changes when setup has to run again."""
    project = Remembered(project)
    # A first test, or a first use of pytest, changes Python's setup without changing a manifest.
    digest = hashlib.sha256(repr(python.traits(project)).encode())
    for toolchain in TOOLCHAINS:
        for path in toolchain.setup_files(project):
            if (content := project.read(path)) is not None:
                digest.update(f"{path!r} {len(content)}\n".encode() + content)
    return digest.hexdigest()
