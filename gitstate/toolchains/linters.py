"""The linters and type checkers that a project configures."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gitstate.toolchains import make, node, task_runners
from gitstate.toolchains.manifests import read_text
from gitstate.toolchains.project import CachedProject, Project, matching
from gitstate.toolchains.subprojects import subprojects
from gitstate.toolchains.suite_needs import check_script


class Linter(NamedTuple):
    """A linter or type checker, and the signs that a project uses it."""

    name: str
    """A pattern for the word that a script which runs it has."""
    command: str
    files: str
    """Globs for its own settings."""
    section: str = ""
    """A pattern for its settings in a shared file."""


_LINTERS = (
    Linter("ruff", "ruff check .", "ruff.toml .ruff.toml", r"^\[tool\.ruff"),
    Linter("flake8", "flake8 --extend-exclude .venv,.grind-tools", ".flake8", r"^\[flake8\]"),
    Linter("mypy", "mypy .", "mypy.ini .mypy.ini", r"^\[(tool\.)?mypy\]"),
    Linter("pyright", "pyright", "pyrightconfig.json", r"^\[tool\.pyright\]"),
    Linter("eslint", "npx --no eslint .", "eslint.config.* .eslintrc*"),
    Linter("biome", "npx --no biome check", "biome.json biome.jsonc"),
    Linter("tsc|tsgo", "npx --no -- tsc --noEmit", "tsconfig.json"),
    Linter("clippy", "cargo clippy -- -D warnings", "clippy.toml .clippy.toml", r"^\[.*lints\.clippy\]"),
    Linter("golangci-lint", "golangci-lint run", ".golangci.*"),
    Linter("rubocop", "bundle exec rubocop", ".rubocop.yml"),
    Linter("standardrb", "bundle exec standardrb", ".standard.yml"),
    Linter("phpstan", "composer exec phpstan analyse", "phpstan.neon phpstan.neon.dist phpstan.dist.neon"),
    Linter("psalm", "composer exec psalm", "psalm.xml psalm.xml.dist"),
    Linter("credo", "mix credo", ".credo.exs"),
    Linter("deno lint", "deno lint", "deno.json deno.jsonc"),
)
_SHARED_FILES = ("pyproject.toml", "setup.cfg", "tox.ini", "Cargo.toml")
_TASKS = ("lint", "typecheck", "type-check", "check-types", "check:types", "test:types")
_REWRITES = re.compile(r"--(fix|write)\b")


def with_linters(project: Project, command: str) -> str:
    """The verify command, after the configured linters that it leaves out. Empty if it leaves out none."""
    project = CachedProject(project)
    added = _left_out(project, command)
    for part in subprojects(project):
        entered = command.partition(part.within([])[:-1])[2].partition(")")[0]
        if entered and (commands := _left_out(part, entered)):
            added.append(part.within(commands))
    # In braces, or a `;` or `||` in it would let it pass after a linter has failed.
    rest = f"{{ {command}\n}}" if re.search(r"[;\n]|\|\|", command) else command
    return " && ".join(filter(None, (*added, rest))) if added else ""


def _left_out(project: Project, command: str) -> list[str]:
    added: list[str] = []

    def runs(words: str) -> bool:
        script = check_script(project, " && ".join((command, *added)))
        return bool(re.search(rf"\b(?:{words})\b", script))

    for task in _TASKS:
        own = (x for x in _own_commands(project, task) if not _REWRITES.search(check_script(project, x)))
        if (found := next(own, None)) and not runs(task):
            added.append(found)
    shared = "\n".join(read_text(project, name) for name in _SHARED_FILES)
    for linter in _LINTERS:
        is_in_shared = linter.section and re.search(linter.section, shared, re.MULTILINE)
        if (is_in_shared or matching(project, linter.files.split())) and not runs(linter.name):
            # A folder would override the files that mypy's settings name.
            has_files = linter.name == "mypy" and _mypy_has_files(project, shared)
            added.append("mypy" if has_files else linter.command)
    return added


def _own_commands(project: Project, task: str) -> Iterator[str]:
    if make.recipe(project, task):
        yield make.command(project, task)
    yield from task_runners.commands_for(project, task)
    yield from node.run_script(project, task)


def _mypy_has_files(project: Project, shared: str) -> bool:
    settings = "\n".join((shared, read_text(project, "mypy.ini"), read_text(project, ".mypy.ini")))
    return bool(
        re.search(r"(?m)^\[(tool\.)?mypy\]\s*\n([^\[\n].*\n|\n)*?(files|packages|modules) *=", settings)
    )
