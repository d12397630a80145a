"""Reaching the host that a run's remote is on."""

from gitstate.forges.choice import open_project
from gitstate.forges.errors import ForgeError
from gitstate.forges.github import GitHub
from gitstate.forges.github_project import GitHubProject
from gitstate.runner.context import Run


def forge_of(run: Run) -> GitHub:
    assert run.remote
    project = open_project(
        run.repository, run.remote.name, run.settings, run.control.stop, run.store.redact, waits=False
    )
    if not isinstance(project, GitHubProject):
        raise ForgeError("pull requests need GitHub")
    return GitHub(project)
