"""Python: what a project says it needs in order to run and to be tested."""

import re
from collections.abc import Iterable
from posixpath import dirname, join, normpath

from gitstate.toolchains.manifests import Table, array, read_text, read_toml, strings, table
from gitstate.toolchains.project import Project, has_any, matching

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile")

_DEVELOPMENT = "tests?|testing|dev|develop|development|lint|linting|typing"
_REQUIREMENTS_FILE = re.compile(
    rf"((tests?/)?(({_DEVELOPMENT})[-_])?requirements([-_.]({_DEVELOPMENT}))?"
    rf"|requirements/(base|common|main|local|{_DEVELOPMENT}))\.txt"
)
_INCLUDED_FILE = re.compile(r"^\s*(?:-[rc]|--requirement|--constraint)[ =]*(\S+)", re.MULTILINE)
_LOCAL_PROJECT = re.compile(r"^\s*(?:-e|--editable)?[ =]*(\./[\w./-]+)", re.MULTILINE)


def for_development(names: Iterable[str]) -> list[str]:
    """The extras or groups that are meant for development.

    Other extras and groups can be huge, or exclude each other.
    """
    return [name for name in names if re.fullmatch(_DEVELOPMENT, name)]


def uv_options(pyproject: Table) -> list[str]:
    """The options that choose the development extras and groups. Of those that conflict, the tests' wins."""
    settings, groups = table(pyproject, "tool", "uv"), table(pyproject, "dependency-groups")
    optional = table(pyproject, "project", "optional-dependencies")
    wanted = [("extra", name) for name in for_development(optional)]
    wanted += [("group", name) for name in for_development(groups)]
    default = [("group", name) for name in strings(settings, "default-groups") or ["dev"]]
    conflicts = [
        [pair for member in array(conflict) for pair in table(member).items()]
        for conflict in array(settings, "conflicts")
    ]
    kept: list[tuple[str, str]] = []
    for choice in sorted(wanted + default, key=lambda x: (not x[1].startswith("test"), x not in default)):
        rivals = [other for conflict in conflicts if choice in conflict for other in conflict]
        if not any(other in rivals for other in kept if other != choice):
            kept.append(choice)
    options = [f"--{kind}={name}" for kind, name in wanted if (kind, name) in kept]
    return options + [f"--no-group={name}" for kind, name in default if (kind, name) not in kept]


def requirements_files(project: Project) -> list[str]:
    paths = [
        join(folder, name)
        for folder in ("", "requirements", "tests", "test")
        if (has_any(project, folder) if folder else matching(project, ["*requirements*"]))
        for name in project.names(folder)
        if name.endswith(".txt") and "requirements" in folder + name
    ]
    return [path for path in paths if _REQUIREMENTS_FILE.fullmatch(path)]


def referenced_files(project: Project) -> list[str]:
    """The requirements files, those they include, and the manifests of local projects that they name."""
    paths = requirements_files(project)
    for path in paths:
        text = read_text(project, path)
        named = [join(dirname(path), name) for name in _INCLUDED_FILE.findall(text)]
        named += [join(folder, name) for folder in _LOCAL_PROJECT.findall(text) for name in MANIFESTS]
        paths += [name for name in map(normpath, named) if name not in paths]
    return paths


def member_manifests(project: Project) -> list[str]:
    members = strings(read_toml(project, "pyproject.toml"), "tool", "uv", "workspace", "members")
    return matching(project, [f"{member}/pyproject.toml" for member in members])


def is_package(project: Project, pyproject: Table) -> bool:
    """Whether it is meant to be built. An application's `[project]` table often cannot be."""
    if table(pyproject, "tool", "uv").get("package") is False:
        return False
    return (
        "setup(" in read_text(project, "setup.py")
        or "build-system" in pyproject
        or "setuptools" in table(pyproject, "tool")
        or any(key in table(pyproject, "project") for key in ("scripts", "entry-points", "dynamic"))
    )


def extras(project: Project, pyproject: Table) -> list[str]:
    names = [
        *table(pyproject, "project", "optional-dependencies"),
        *table(pyproject, "tool", "poetry", "extras"),
        *table(pyproject, "tool", "setuptools", "dynamic", "optional-dependencies"),
    ]
    # Guesses are safe here: installers only warn about an extra that does not exist.
    names += re.findall(r"^(\w+) *=", read_text(project, "setup.cfg").partition("extras_require]")[2], re.M)
    if "extras_require" in (script := read_text(project, "setup.py")):
        names += re.findall(r"""(\w+)(?:["']\s*[:\]]|=\[)""", script)
    return for_development(dict.fromkeys(names))


def dependencies(pyproject: Table) -> list[str]:
    """What installing the project with its development extras would bring."""
    optional = table(pyproject, "project", "optional-dependencies")
    wanted = [item for name in for_development(optional) for item in strings(optional, name)]
    return strings(pyproject, "project", "dependencies") + wanted


def group_dependencies(pyproject: Table) -> list[str]:
    """The packages in the development groups, since pip reads such groups only from version 25.1."""
    groups = table(pyproject, "dependency-groups")
    names = for_development(groups)
    for name in names:
        included = [table(item).get("include-group") for item in array(groups, name)]
        names += [other for other in included if isinstance(other, str) and other not in names]
    return [
        *(item for name in names for item in strings(groups, name)),
        *strings(pyproject, "tool", "uv", "dev-dependencies"),
    ]
