"""just, Task and mise: the tasks that a project defines for them."""

import re
from collections.abc import Callable
from posixpath import basename
from typing import NamedTuple

from gitstate.toolchains.manifests import read_text, read_toml, strings, table
from gitstate.toolchains.project import Project, matching

_JUSTFILES = ("[Jj]ustfile", ".justfile", "JUSTFILE")
_TASKFILES = ("[Tt]askfile.y*ml", "[Tt]askfile.dist.y*ml")
_MISE_FILES = ("mise.toml", ".mise.toml", "mise/config.toml", ".mise/config.toml", ".config/mise.toml")
_MISE_SCRIPTS = ("mise-tasks/*", ".mise-tasks/*", "mise/tasks/*", ".mise/tasks/*", ".config/mise/tasks/*")

# Each parameter has a default or may be left out. A recipe that needs a value cannot be run.
_RECIPE = re.compile(
    r"""(?m)^@?([\w-]+)(?: +(?:\*\$?[\w-]+|[*+]?\$?[\w-]+ *= *(?:"[^"\n]*"|'[^'\n]*'|[\w-]+)))* *:(?!=)(.*)"""
    r"((?:\n(?:[ \t].*|\r?$))*)"
)


class TaskRunner(NamedTuple):
    """A program that runs named tasks."""

    command: str
    """What comes before a task's name."""
    tasks: Callable[[Project], dict[str, str]]
    """Each task's commands, after one that runs the tasks it depends on."""


def _first(project: Project, globs: tuple[str, ...]) -> str:
    return next((read_text(project, path) for glob in globs for path in matching(project, [glob])), "")


def _just(project: Project) -> dict[str, str]:
    recipes = _RECIPE.findall(_first(project, _JUSTFILES))
    return {name: f"just {re.sub(r'[()&]', ' ', needs)}{body}" for name, needs, body in recipes}


def _task(project: Project) -> dict[str, str]:
    """The keys one level under `tasks`, found by their indentation."""
    section = re.search(r"(?m)^tasks:.*((?:\n(?:[ #].*|\r?$))*)", _first(project, _TASKFILES))
    first = re.search(r"(?m)^( +)[^\s#]", section[1]) if section else None
    if not (section and first):
        return {}
    entry = rf"""(?m)^{first[1]}["']?([\w:-]+)["']?:(?!\S)(.*(?:\n(?:{first[1]} .*|\r?$))*)"""
    return {name: _as_commands(body) for name, body in re.findall(entry, section[1])}


def _as_commands(task: str) -> str:
    task = re.sub(r"(?m)^\s*(desc|summary):.*", "", task)
    return re.sub(r"\b(?:task|deps):(.*)", lambda found: "task " + re.sub(r"[][,]", " ", found[1]), task)


def _mise(project: Project) -> dict[str, str]:
    scripts = matching(project, _MISE_SCRIPTS)
    tasks = {
        basename(path).removesuffix(".sh"): text for path in scripts if (text := read_text(project, path))
    }
    for path in _MISE_FILES:
        for name, task in table(read_toml(project, path), "tasks").items():
            fields = task if isinstance(task, dict) else {"run": task}
            commands = [fields["run"]] if isinstance(fields.get("run"), str) else strings(fields, "run")
            tasks[name] = "\n".join((f"mise run {' '.join(strings(fields, 'depends'))}", *commands))
    return tasks


TASK_RUNNERS = (TaskRunner("just", _just), TaskRunner("task", _task), TaskRunner("mise run", _mise))
MANIFESTS = (*_JUSTFILES, *_TASKFILES, *_MISE_FILES, *_MISE_SCRIPTS)


def commands_for(project: Project, task: str) -> list[str]:
    """The command of each runner that has this task."""
    return [f"{runner.command} {task}" for runner in TASK_RUNNERS if task in runner.tasks(project)]
