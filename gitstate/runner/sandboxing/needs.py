"""What a project needs that the sandbox withholds, and the one command that grants it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gitstate.git.repository import Repository
from gitstate.toolchains import Project, suite_needs
from gitstate.toolchains.manifests import read_text

DOCKER = "docker"


class Need(NamedTuple):
    """What a project needs and the sandbox withholds: Docker, or a variable that the user has set."""

    name: str
    sign: str
    """What in the project shows it."""
    is_certain: bool = False
    """The tests use it, so they could pass by skipping. No run starts until the user has decided."""
    is_for_setup: bool = False

    @property
    def grant(self) -> str:
        if self.name == DOCKER:
            return "git config grind.allowDocker true"
        return f"git config --add grind.allowEnv {'setup:' if self.is_for_setup else ''}{self.name}"


def describe_needs(needs: Sequence[Need]) -> str:
    certain = [need for need in needs if need.is_certain]
    heading = (
        "the tests use what the sandbox withholds, so they could pass by skipping:"
        if certain
        else "the project may need what the sandbox withholds:"
    )
    risk = " (whoever has Docker can leave the sandbox)" if any(x.name == DOCKER for x in needs) else ""
    return "\n".join(
        (
            heading,
            *(f"  {need.name}: {need.sign}" for need in needs),
            f"To grant it{risk}: {' && '.join(need.grant for need in needs)}",
            f"To go without: git config --add grind.goWithout {','.join(x.name for x in certain or needs)}",
        )
    )


class Suite:
    """The tests of one commit, and the command that runs them."""

    def __init__(self, repository: Repository, commit: str, project: Project, command: str) -> None:
        self._repository = repository
        self._commit = commit
        self._project = project
        self._command = command

    def need_of_docker(self) -> Need | None:
        if suite_needs.runs_docker(suite_needs.check_script(self._project, self._command)):
            return Need(DOCKER, f"`{self._command}` runs it", is_certain=True)
        for path in self._files_with(suite_needs.CONTAINER_LIBRARIES, suite_needs.MANIFESTS):
            if suite_needs.names_container_library(read_text(self._project, path)):
                return Need(DOCKER, f"{path} names a library that starts containers", is_certain=True)
        files = (name for name in suite_needs.COMPOSE_FILES if self._project.read(name) is not None)
        return next((Need(DOCKER, f"there is a {name}") for name in files), None)

    def needs_of(self, variables: Sequence[str]) -> Iterator[Need]:
        variables = [name for name in variables if re.fullmatch(r"\w+", name, re.ASCII)]
        if not variables:
            return
        script = suite_needs.check_script(self._project, self._command)
        paths = self._files_with(variables, suite_needs.TEST_FILES)
        sources = {path: read_text(self._project, path) for path in paths}
        for name in variables:
            readers = [path for path, text in sources.items() if suite_needs.source_reads(path, text, name)]
            if suite_needs.script_reads(script, name):
                readers.append(f"`{self._command}`")
            if readers:
                yield Need(name, f"{readers[0]} reads it", is_certain=True)

    def _files_with(self, words: Iterable[str], globs: str) -> list[str]:
        """Those that match one of the globs, in any folder, and have one of the words."""
        if not self._command:
            return []
        pathspecs = (
            *(f":(top,glob)**/{glob}" for glob in globs.split()),
            *(f":(top,glob,exclude)**/{name}/**" for name in suite_needs.NOT_THE_PROJECTS_OWN.split()),
        )
        git = self._repository.git.with_environ(GIT_LITERAL_PATHSPECS="0")
        search = ("grep", "-lzIiF", "--full-name", "--no-color", "--no-recurse-submodules")
        found = git.attempt(*search, *(f"-e{word}" for word in words), self._commit, "--", *pathspecs)
        return [name.partition(":")[2] for name in (found or "").split("\0") if name]
