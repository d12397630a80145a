"""The commands that verify the project in one folder."""

import re
from itertools import chain
from typing import NamedTuple, Protocol

from gitstate.toolchains import cargo, go, make, node, python, task_runners
from gitstate.toolchains.project import Project
from gitstate.toolchains.stacks import STACKS
from gitstate.toolchains.suite_needs import check_script


class Toolchain(Protocol):
    """What the module or row for a build tool provides. A project without it gets empty answers."""

    def verification(self, project: Project) -> list[str]: ...

    def setup(self, project: Project, path: str) -> list[str]: ...

    def setup_files(self, project: Project) -> list[str]: ...


TOOLCHAINS: tuple[Toolchain, ...] = (python, node, cargo, go, *STACKS)

# It waits for files to change, or it needs a terminal.
_NEEDS_A_PERSON = re.compile(
    r"(?m)\b(cargo[ -]watch|watchexec|pytest-watch|ptw)\b|\| *entr\b|--watch(All)?(\s|$)"
    r"|\bdocker run\b.* -(it|ti)\b|\bjust +watch\b"
)


class Checks(NamedTuple):
    """The commands that verify one folder."""

    commands: list[str]
    tested_by: frozenset[Toolchain] = frozenset()
    """The toolchains whose tests they run."""
    is_own_command: bool = False
    """Whether the project names its test command itself, for make or another task runner."""

    @property
    def has_tests(self) -> bool:
        """False if they only build."""
        return self.is_own_command or bool(self.tested_by)


def checks_of(project: Project) -> Checks:
    targets = make.verifying_targets(project)
    if targets == ["verify"] and make.recipe(project, "test") and not _reaches_tests(project, "make verify"):
        targets.append("test")  # Many Go projects keep `verify` for their linters.
    made = [make.command(project, target) for target in targets]
    building = made[:1] if targets[:1] == ["build"] else []
    by_make = [made] if made != building else []
    own = [*by_make, *([command] for command in task_runners.commands_for(project, "test"))]
    usable = [x for x in own if not _NEEDS_A_PERSON.search(check_script(project, " && ".join(x)))]
    if usable and not (usable[0] is made and make.runs_one_program(project, targets[-1])):
        return Checks(usable[0], is_own_command=True)
    suites = {toolchain: found for toolchain in TOOLCHAINS if (found := toolchain.verification(project))}
    if own and not suites:
        return Checks([*usable, *own][0], is_own_command=True)
    # A target that may be a mere demo is kept, since it may also be a suite that nothing else runs.
    commands = [*(made if usable else building), *chain(*suites.values()), *node.build(project)]
    builds = (stack.build(project) for stack in STACKS if stack.is_used_by(project))
    return Checks(commands or list(filter(None, builds)), frozenset(suites))


def _reaches_tests(project: Project, command: str) -> bool:
    return bool(re.search(r"(?<!la)test", check_script(project, command)))
