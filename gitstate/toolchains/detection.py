"""Puts together what each toolchain finds in a project."""

import hashlib
import shlex
from collections.abc import Collection, Iterable
from typing import NamedTuple

from gitstate.toolchains import python
from gitstate.toolchains.checks import TOOLCHAINS, checks_of
from gitstate.toolchains.project import CachedProject, Project
from gitstate.toolchains.stacks import STACKS
from gitstate.toolchains.subprojects import Subproject, subprojects, uncovered


class PartCheck(NamedTuple):
    """The shell commands that set up and test one project in a subfolder."""

    folder: str
    setup: str
    command: str


def detect_verification(project: Project) -> str:
    """The shell command that verifies the project, or "" if nothing does."""
    project = CachedProject(project)
    top = checks_of(project)
    parts = [] if top.is_own_command else subprojects(project)
    return " && ".join((*top.commands, *(part.within(checks_of(part).commands) for part in parts)))


def detect_setup(
    project: Project, path: str, without_tokens: Collection[str] = (), *, prefers_pip: bool = False
) -> str:
    """The shell command that installs the project's dependencies, given the PATH it will run with.

    `without_tokens` names the build tools that cannot log in during a check, so must download beforehand.
    With `prefers_pip`, uv is used only in a project that is made for it.
    """
    project = CachedProject(project)
    parts = subprojects(project)
    in_parts = [
        part.within(commands)
        for part in parts
        if (commands := _setup(part, path, without_tokens, prefers_pip))
    ]
    in_python = [part.folder for part in parts if python.traits(part)]
    if len(in_python) == 1 and not python.traits(project):  # For agents, and for a Makefile at the top.
        in_parts.append(f"rm -rf .venv && ln -s {shlex.quote(f'./{in_python[0]}/.venv')} .venv")
    return " && ".join(_setup(project, path, without_tokens, prefers_pip) + in_parts)


def detect_part_checks(
    project: Project, changed: Iterable[str], path: str, *, prefers_pip: bool = False
) -> list[PartCheck]:
    """For each project that has a changed file, and whose tests the detected command does not run."""
    found = []
    for part in uncovered(CachedProject(project), changed):
        installs = _setup(part, path, (), prefers_pip)
        setup = part.within(installs) if installs else ""
        found.append(PartCheck(part.folder, setup, part.within(checks_of(part).commands)))
    return found


def setup_fingerprint(project: Project) -> str:
    """Changes when setup has to run again."""
    project, digest = CachedProject(project), hashlib.sha256()
    for part in (Subproject(project, ""), *subprojects(project)):
        # A first test, or a first use of pytest, changes Python's setup without changing a manifest.
        digest.update(repr((part.folder, python.traits(part))).encode())
        for toolchain in TOOLCHAINS:
            for path in toolchain.setup_files(part):
                if (content := part.read(path)) is not None:
                    digest.update(f"{path!r} {len(content)}\n".encode() + content)
    return digest.hexdigest()


def _setup(project: Project, path: str, without_tokens: Collection[str], prefers_pip: bool) -> list[str]:
    others = (toolchain for toolchain in TOOLCHAINS if toolchain is not python)
    installs = python.setup(project, path, prefers_pip=prefers_pip)
    installs += (command for toolchain in others for command in toolchain.setup(project, path))
    ahead = (stack for stack in STACKS if stack.tool in without_tokens and stack.is_used_by(project))
    return [*installs, *filter(None, (stack.download(project) for stack in ahead))]
