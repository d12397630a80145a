"""The programs that the machine must have before a project can be set up and verified."""

import re
import shutil
from collections.abc import Iterable, Mapping

from gitstate.toolchains.manifests import read_text
from gitstate.toolchains.project import Project
from gitstate.toolchains.python_requirements import requirements_files

_THEMSELVES = "make just task mise cargo go dotnet cmake ctest mix deno ruby rake rspec bundle swift"
# Setup fetches Python's package managers, pnpm, Yarn and Bun.
_NEEDS = {name: (name,) for name in _THEMSELVES.split()} | {
    "npm": ("node", "npm"),
    "mvn": ("mvn", "java"),
    "./mvnw": ("java",),
    "gradle": ("gradle", "java"),
    "./gradlew": ("java",),
    "composer": ("php", "composer"),
}
_COMMAND = re.compile(r"(?:^|&& |\{ )([\w./]+)(?![^\s)])")


def missing_programs(
    project: Project, environ: Mapping[str, str], detected: Iterable[str], given: Iterable[str] = ()
) -> list[str]:
    """The build tools that these commands start and the machine lacks.

    Of a command that the user has given only the first word counts, since it may go on to change PATH.
    """
    words = [word for command in detected for word in _COMMAND.findall(command)]
    words += [word for command in given for word in command.split()[:1]]
    needed = dict.fromkeys(program for word in words for program in _NEEDS.get(word, ()))
    if environ.get("JAVA_HOME"):
        needed.pop("java", None)
    absent = [program for program in needed if not shutil.which(program, path=environ.get("PATH"))]
    return [program for program in absent if not _comes_from_pypi(project, program)]


def _comes_from_pypi(project: Project, program: str) -> bool:
    package = {"cmake": "cmake", "ctest": "cmake", "just": "rust-just", "task": "go-task-bin"}.get(program)
    texts = (read_text(project, path) for path in ("pyproject.toml", *requirements_files(project)))
    return bool(package) and any(re.search(rf"""(?m)(^|["']){package}\b""", text) for text in texts)
