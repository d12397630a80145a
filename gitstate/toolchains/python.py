"""Python, with uv, Poetry, PDM, Pipenv or pip. Setup starts from an empty `.venv`, so nothing lingers."""

import shlex
import sys
from pathlib import Path
from typing import NamedTuple

from gitstate.model.caches import TOOLS
from gitstate.toolchains import extensions, python_tests
from gitstate.toolchains import python_requirements as requirements
from gitstate.toolchains.manifests import Table, read_toml, table
from gitstate.toolchains.programs import CREATE_TOOLS, USER_PYTHON, either, find_program
from gitstate.toolchains.project import Project, has_any

_LOCK_FILES = {"uv": "uv.lock", "poetry": "poetry.lock", "pdm": "pdm.lock", "pipenv": "Pipfile.lock"}
_SETTINGS_FILES = (".python-version", "uv.toml", "poetry.toml", "pdm.toml")
_SITE_PACKAGES = "$(echo .venv/lib/*/site-packages)"
_LIST_SITE_PACKAGES = 'import site; print(site.getusersitepackages(), *site.getsitepackages(), sep="\\n")'


class Traits(NamedTuple):
    """What setup depends on besides the content of manifests."""

    needs_pytest: bool
    has_src: bool


def traits(project: Project) -> Traits | None:
    """What a Python project's setup depends on, or None for a project that is not Python."""
    tests = python_tests.command(project)
    if not (tests or has_any(project, *requirements.MANIFESTS) or requirements.requirements_files(project)):
        return None
    needs_pytest = tests == python_tests.PYTEST or python_tests.mentions_pytest(project)
    return Traits(needs_pytest, has_any(project, "src"))


def verification(project: Project) -> list[str]:
    command = python_tests.command(project)
    return [command] if command else []


def setup(project: Project, path: str, *, prefers_pip: bool = False) -> list[str]:
    found = traits(project)
    return _Setup(project, found, path, prefers_pip).commands() if found else []


def setup_files(project: Project) -> list[str]:
    return [
        *requirements.MANIFESTS,
        *_LOCK_FILES.values(),
        *_SETTINGS_FILES,
        *requirements.referenced_files(project),
        *requirements.member_manifests(project),
        *(extensions.sources(project) if extensions.is_in_python_package(project) else ()),
    ]


class _Setup:
    def __init__(self, project: Project, found: Traits, path: str, prefers_pip: bool) -> None:
        self.project = project
        self.traits = found
        self.path = path
        self.pyproject: Table = read_toml(project, "pyproject.toml")
        self.manager = self._manager()
        is_made_for_uv = bool(table(self.pyproject, "tool", "uv")) or has_any(project, "uv.toml")
        may_use_uv = is_made_for_uv or not prefers_pip
        self.has_uv = self.manager == "uv" or (may_use_uv and bool(find_program("uv", path)))
        fallback = "python3" if find_program("python3", path) else str(Path(sys.executable).resolve())
        self.python = f'"${{{USER_PYTHON}:-{fallback}}}"'

    def commands(self) -> list[str]:
        install = self._with_manager() if self.manager else self._with_pip()
        return ["rm -rf .venv", *install]

    def _manager(self) -> str:
        locked = [name for name, lock in _LOCK_FILES.items() if has_any(self.project, lock)]
        tools = table(self.pyproject, "tool")
        # Without a lock file, only what pip cannot read calls for a manager.
        implied = {
            "uv": table(tools, "uv", "workspace") or table(tools, "uv", "sources"),
            "poetry": "poetry" in tools,
            "pdm": table(tools, "pdm", "dev-dependencies"),
            "pipenv": has_any(self.project, "Pipfile"),
        }
        return [*locked, *(name for name, sign in implied.items() if sign), ""][0]

    def _with_manager(self) -> list[str]:
        sync = {"uv": self._uv, "poetry": self._poetry, "pdm": self._pdm, "pipenv": self._pipenv}
        commands = [*self._fetch_manager(), *sync[self.manager](), "echo '*' > .venv/.gitignore"]
        if not has_any(self.project, _LOCK_FILES[self.manager]):
            commands.append(f"rm -f {_LOCK_FILES[self.manager]}")
        return commands + self._ensure_pytest()

    def _fetch_manager(self) -> list[str]:
        if find_program(self.manager, self.path):
            return []
        home = f"{TOOLS}/{self.manager}"
        return [
            CREATE_TOOLS,
            f"{self.python} -m venv {home}",
            f"{home}/bin/python -m pip install --quiet --no-input {self.manager}",
            f"ln -sf ../{self.manager}/bin/{self.manager} {TOOLS}/bin/",
        ]

    def _uv(self) -> list[str]:
        options = requirements.uv_options(self.pyproject)
        if table(self.pyproject, "tool", "uv", "workspace"):
            options.append("--all-packages")
        name = table(self.pyproject, "project").get("name")
        if name and extensions.is_in_python_package(self.project):  # Or uv reuses its last build.
            options.append(f"--reinstall-package={name}")
        return [shlex.join(["uv", "sync", *options])]

    def _poetry(self) -> list[str]:
        groups = [
            *table(self.pyproject, "tool", "poetry", "group"),
            *table(self.pyproject, "dependency-groups"),
        ]
        options = [f"--with={name}" for name in requirements.for_development(groups)]
        options += [f"--extras={name}" for name in requirements.extras(self.project, self.pyproject)]
        install = shlex.join(["poetry", "install", "--no-interaction", *options])
        # An application may have no package of its own to install.
        return [
            either("poetry check --lock --quiet", "poetry lock --no-interaction"),
            either(install, f"{install} --no-root"),
        ]

    def _pdm(self) -> list[str]:
        # A lock file names its groups, and PDM refuses any other.
        extras = (
            [] if has_any(self.project, "pdm.lock") else requirements.extras(self.project, self.pyproject)
        )
        return [shlex.join(["pdm", "--non-interactive", "install", *(f"--group={name}" for name in extras)])]

    def _pipenv(self) -> list[str]:
        commands = ["pipenv install --dev"]
        if requirements.is_package(self.project, self.pyproject):
            commands.append(self._install("--editable", "."))
        return commands

    def _with_pip(self) -> list[str]:
        files = requirements.requirements_files(self.project)
        is_package = requirements.is_package(self.project, self.pyproject)
        wanted = self._editable() if is_package else requirements.dependencies(self.pyproject)
        wanted += requirements.group_dependencies(self.pyproject)
        # One install per file: a file with hashes cannot share one with anything that has none.
        installs = [self._install("--requirement", path) for path in files]
        installs += [self._install(*wanted)] if wanted else []
        if not installs:
            create = f"{self.python} -m venv --without-pip .venv"
        elif self.has_uv:
            create = f'uv venv --quiet --seed ${{{USER_PYTHON}:+--python "${USER_PYTHON}"}} .venv'
        else:
            create = f"{self.python} -m venv .venv"
        commands = [create, "echo '*' > .venv/.gitignore", *installs]
        if not is_package:
            commands += self._import_from_worktree()
        if not installs and "project" not in self.pyproject:
            # It declares nothing, so it relies on what the user has. Python does not follow the `.pth`
            # files of a folder added this way, which keeps editable installs of the checkout out.
            commands.append(f"{self.python} -c '{_LIST_SITE_PACKAGES}' > \"{_SITE_PACKAGES}/user.pth\"")
        return commands + self._ensure_pytest(has_pip=bool(installs))

    def _editable(self) -> list[str]:
        extras = ",".join(requirements.extras(self.project, self.pyproject))
        return ["--editable", f".[{extras}]" if extras else "."]

    def _import_from_worktree(self) -> list[str]:
        if not self.traits.has_src and "project" not in self.pyproject:
            return []
        source = "$PWD/src" if self.traits.has_src else "$PWD"
        # Python reads `.pth` files in order of name, and this one must come first.
        return [f'printf "%s\\n" "{source}" > "{_SITE_PACKAGES}/_worktree.pth"']

    def _ensure_pytest(self, has_pip: bool = False) -> list[str]:
        if not self.traits.needs_pytest:
            return []
        install = self._install("pytest")
        if not (has_pip or self.has_uv):
            install = f"{{ .venv/bin/python -m ensurepip >/dev/null && {install}; }}"
        return [either(".venv/bin/python -c 'import pytest' 2>/dev/null", install)]

    def _install(self, *arguments: str) -> str:
        pip = "uv pip install --python .venv" if self.has_uv else ".venv/bin/python -m pip install --no-input"
        return f"{pip} --quiet {shlex.join(arguments)}"
