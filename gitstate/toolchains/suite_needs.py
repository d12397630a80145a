"""Signs that a project's tests need Docker or a variable. Many suites skip, and pass, without them."""

import fnmatch
import re
from collections.abc import Iterator

from gitstate.toolchains import make, task_runners
from gitstate.toolchains.manifests import read_json, read_text, table
from gitstate.toolchains.project import Project

MANIFESTS = """
    package.json pyproject.toml setup.cfg setup.py Pipfile *requirements*.txt requirements/*.txt Cargo.toml
    go.mod pom.xml build.gradle build.gradle.kts libs.versions.toml Gemfile *.csproj
"""
CONTAINER_LIBRARIES = ("testcontainers", "ory/dockertest", "pytest-docker", "pytest_docker")
TEST_FILES = """
    test/** tests/** spec/** __tests__/** e2e/** test_*.py *_test.* *.test.* *.spec.* conftest.py
    tests.py *.rs
"""
NOT_THE_PROJECTS_OWN = "vendor node_modules third_party examples example samples docs fixtures testdata"
COMPOSE_FILES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")

_RUNS_DOCKER = re.compile(
    r"(?m)(?:^|[;&|(]|\b(?:then|do|exec|if))[\s@+-]*(?:\w+=\S*\s+)*"
    r"(?:(?:docker|podman)(?:-compose|\s+(?:compose|run|build|exec|info))|\$[({](?:DOCKER_)?COMPOSE[)}])\s"
)
_MOST_PARTS = 50


def names_container_library(manifest: str) -> bool:
    """Whether a manifest names a library that starts containers.

    Neither a comment counts, nor what Go lists for the sake of another module.
    """
    lines = (line for line in manifest.lower().splitlines() if not re.search(r"^\s*(#|//)|// indirect", line))
    return any(library in line for line in lines for library in CONTAINER_LIBRARIES)


def check_script(project: Project, command: str) -> str:
    """The command, with the recipes, tasks, package scripts and shell scripts that it leads to."""
    parts = [command]
    for part in parts:
        if len(parts) < _MOST_PARTS:
            parts += [called for called in dict.fromkeys(_called_by(project, part)) if called not in parts]
    return re.sub(r"(?m)^\s*#.*", "", "\n".join(parts))


def runs_docker(script: str) -> bool:
    return bool(_RUNS_DOCKER.search(f"{script}\n"))


def script_reads(script: str, variable: str) -> bool:
    return bool(re.search(rf"\$[({{]?{variable}\b", script)) and not re.search(rf"\b{variable}\s*:?=", script)


def source_reads(path: str, source: str, variable: str) -> bool:
    """Whether a test file reads the variable.

    A test that gives the variable a value of its own has no use for the user's.
    """
    if path.endswith((".sh", ".bats")):
        return script_reads(source, variable)
    if path.endswith(".rs") and "tests/" not in path:
        source = source.partition("#[cfg(test)]")[2]
    name = rf"""["']{variable}["']"""
    member = rf"(?:\benv\.{variable}\b|(?i:\benv(?:iron)?)\[{name}\])"
    reads = (
        rf"{member}|(?i:getenv|LookupEnv|env(?:iron)?\.(?:get|fetch)|var(?:_os)?|GetEnvironmentVariable)\(\s*{name}"
        rf"|{name} (?:not )?in (?:os\.)?environ|named\s*=\s*{name}"
    )
    sets = (
        rf"{member}\s*=(?!=)|(?i:setenv|delenv|set_var|stubEnv)\(\s*{name}|patch\.dict\([^)]*\b{variable}\b"
    )
    return bool(re.search(reads, source)) and not re.search(sets, source)


def _called_by(project: Project, script: str) -> Iterator[str]:
    for words in re.findall(r"(?:\bmake|\$[({]MAKE[)}])[ \t]+([^\n;&|]*)", script):
        yield from (make.recipe(project, target) for target in words.split())
    for name in re.findall(r"\b(?:npm|pnpm|yarn|bun)(?: run)? ([\w:.-]+)", script):
        scripts = table(read_json(project, "package.json"), "scripts")
        yield from (str(scripts.get(prefix + name, "")) for prefix in ("pre", "", "post"))
    for words in re.findall(r"\b(?:run-[sp]|npm-run-all|pnpm run(?= \W?/))[ \t]+([^\n;&|]*)", script):
        # Several scripts at once, by a glob or by pnpm's pattern, as in `/^test:.*/`.
        globs = [word.strip("\"'/^$").replace(".*", "*") for word in words.split()]
        names = table(read_json(project, "package.json"), "scripts")
        yield from (f"npm run {name}" for glob in globs for name in fnmatch.filter(names, glob))
    for runner in task_runners.TASK_RUNNERS:
        for words in re.findall(rf"\b{runner.command}[ \t]+([^\n;&|]*)", script):
            tasks = runner.tasks(project)
            yield from (tasks.get(name, "") for name in words.split())
    for name in re.findall(r"(?:\bcomposer(?: run(?:-script)?)? |^@)([\w:.-]+)", script, re.MULTILINE):
        steps = table(read_json(project, "composer.json"), "scripts").get(name, "")
        yield "\n".join(map(str, steps)) if isinstance(steps, list) else str(steps)
    for path in re.findall(r"(?<![\w./-])(?:\./)?(\w[\w./-]*\.sh)\b", script):
        yield read_text(project, path)
