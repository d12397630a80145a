"""Reaching the forge that a run's remote is on, and the remote that takes the requests' branches."""

from contextlib import suppress
from typing import NamedTuple

from gitstate.forges.address import Address, address_of
from gitstate.forges.choice import open_project
from gitstate.forges.errors import ForgeError
from gitstate.forges.forge import Forge, Request
from gitstate.forges.github import GitHub
from gitstate.forges.github_project import GitHubProject
from gitstate.model.values import PullRequest
from gitstate.runner.context import Run
from gitstate.store.remote import Remote


class BranchRemote(NamedTuple):
    """The remote that the branches of pull requests are pushed to."""

    remote: Remote
    fork: Address | None
    """None if it is the target's own."""


def forge_of(run: Run, longest_wait: float | None = None) -> Forge:
    assert run.remote
    project = open_project(
        run.repository, run.remote.name, run.settings, run.control.stop, run.store.redact, longest_wait
    )
    if isinstance(project, GitHubProject):
        return GitHub(project)
    from gitstate.forges.gitea import Gitea

    return Gitea(project)


def branch_remote(run: Run, forge: Forge) -> BranchRemote:
    """A fork, if git would push the target's branches there, or if `origin` is all that we may write to."""
    assert run.remote
    config, home = run.repository.config, forge.project.address
    name = config.get(f"branch.{run.config.target}.pushremote") or config.get("remote.pushdefault")
    name = name or ("" if forge.home.may_push else "origin")
    if name != run.remote.name and f"remote.{name}.url" in config:
        with suppress(ForgeError):
            fork = address_of(run.repository, name)
            if fork.host == home.host and fork[:3] != home[:3]:
                return BranchRemote(run.workspace.open_remote(name), fork)
    return BranchRemote(run.remote, None)


def recorded_request(forge: Forge, recorded: PullRequest) -> Request:
    """The request that the log names. The repository may have been renamed since, but not swapped."""
    number = recorded.url.rpartition("/")[2]
    request = forge.request(int(number)) if number.isdecimal() else None
    if not request or request.branch != recorded.branch:
        raise ForgeError(f"{recorded.url} is not among the pull requests of {forge.home.name}")
    return request
