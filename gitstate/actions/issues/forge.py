"""Reaching the issues of a workspace's repository."""

from gitstate.actions.workspace import Workspace
from gitstate.forges.api import Api
from gitstate.forges.choice import open_project
from gitstate.forges.errors import ForgeError
from gitstate.forges.github_issues import GitHubIssues
from gitstate.forges.github_project import GitHubProject
from gitstate.forges.issues import Issues
from gitstate.forges.project import Project
from gitstate.sandbox.process import Stop

Tracker = Issues[Project[Api]]


def remote_with_issues(workspace: Workspace) -> str:
    return workspace.settings.remote or workspace.repository.remote_of(workspace.target)


def open_tracker(workspace: Workspace, stop: Stop, *, waits: bool = False) -> Tracker:
    """For one look at the forge. Unless it `waits`, a rate limit counts as an outage."""
    remote = remote_with_issues(workspace)
    if not remote:
        raise ForgeError("issues need a remote on a forge; add one with: git remote add origin URL")
    repository, redact = workspace.repository, workspace.store.redact
    project = open_project(repository, remote, workspace.settings, stop, redact, None if waits else 0)
    if isinstance(project, GitHubProject):
        return GitHubIssues(project)
    from gitstate.forges.gitea_issues import GiteaIssues

    return GiteaIssues(project)
