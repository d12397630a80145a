"""Reaching the host that a run's remote is on."""

from gitstate.forges.address import address_of
from gitstate.forges.gh import Gh
from gitstate.forges.github import GitHub
from gitstate.runner.context import Run


def forge_of(run: Run) -> GitHub:
    assert run.remote
    gh = Gh(run.repository.environ, run.settings.git_sync_timeout, run.control.stop, run.store.redact)
    return GitHub(gh, address_of(run.repository, run.remote.name))
