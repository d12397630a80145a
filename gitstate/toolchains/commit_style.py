"""Whether a project's tooling expects Conventional Commits."""

import re

from gitstate.toolchains.manifests import read_json, read_text, read_toml, table
from gitstate.toolchains.project import CachedProject, Project, has_any

_CONFIGURATION = re.compile(
    r"\.?commitlintrc(\..+)?|commitlint\.config\..+|\.?cz\.(toml|json|yaml)|\.czrc|cog\.toml|\.convco"
)
_CHECKER = re.compile(
    r"^[^#\n]*(commitlint|commitizen|conventional[-_](pre[-_])?commit|cocogitto|cog verify|cz check|convco)",
    re.MULTILINE,
)
_FILES_THAT_NAME_A_CHECKER = (
    *(".pre-commit-config.yaml", ".pre-commit-config.yml", ".husky/commit-msg", ".githooks/commit-msg"),
    *("lefthook.yml", "lefthook.yaml", "lefthook.toml", ".lefthook.yml", ".gitlint", "package.yaml"),
)


def enforces_conventional_commits(project: Project) -> bool:
    project = CachedProject(project)
    names = project.names() + (project.names(".config") if has_any(project, ".config") else [])
    package = read_json(project, "package.json")
    return (
        any(_CONFIGURATION.fullmatch(name) for name in names)
        or "commitlint" in package
        or "commitizen" in table(package, "config")
        or "@commitlint/config-conventional" in table(package, "devDependencies")
        or "commitizen" in table(read_toml(project, "pyproject.toml"), "tool")
        or any(_CHECKER.search(read_text(project, path)) for path in _FILES_THAT_NAME_A_CHECKER)
    )
