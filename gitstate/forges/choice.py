"""Choosing the forge that a remote is on."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from gitstate.forges.address import Address, address_for_gh, address_of, is_github
from gitstate.forges.api import Connection
from gitstate.forges.errors import ForgeError, Outage
from gitstate.forges.gh import GhApi
from gitstate.forges.github_project import GitHubProject
from gitstate.git.repository import Repository
from gitstate.sandbox.process import Stop
from gitstate.settings import Settings

if TYPE_CHECKING:
    from gitstate.forges.gitea_project import GiteaProject

_GITEA_HOSTS = ("codeberg.org", "gitea.com")
_GITEA_PREFIXES = ("gitea.", "forgejo.")
_FOR_ANY_HOST = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
"""gh sends these to whichever host it is pointed at, so the user has to have said that this one is GitHub."""


def open_project(
    repository: Repository,
    remote: str,
    settings: Settings,
    stop: Stop,
    redact: Callable[[str], str],
    longest_wait: float | None = None,
) -> "GitHubProject | GiteaProject":
    """The remote's repository on its forge.

    `longest_wait` is the seconds for which a rate limit is waited out, if not for as long as an outage.
    """
    longest_wait = settings.net_max_wait if longest_wait is None else longest_wait
    connection = Connection(repository.environ, settings.git_sync_timeout, stop, redact, longest_wait)
    chosen = None if settings.forge == "gitea" else address_for_gh(repository)
    address = chosen or address_of(repository, remote)
    if not chosen and (project := _on_gitea(connection, address, settings)):
        return project
    if not (chosen or settings.forge == "github" or repository.environ.get("GH_HOST") == address.host):
        environ = {name: value for name, value in repository.environ.items() if name not in _FOR_ANY_HOST}
        connection = connection._replace(environ=environ)
    return GitHubProject(GhApi(connection, address.host), address)


def _on_gitea(connection: Connection, address: Address, settings: Settings) -> "GiteaProject | None":
    if settings.forge == "gitea" and is_github(address.host):
        raise ForgeError(f"{settings.lookup(Settings.forge)[1]} says gitea, but {address.host} is GitHub")
    is_known = settings.forge == "gitea" or bool(settings.forge_url) or address.host in _GITEA_HOSTS
    if settings.forge == "github" or is_github(address.host):
        return None
    if not is_known and address.host.startswith(_GITEA_PREFIXES):
        raise _unconfirmed(address.host)
    if not is_known and not connection.environ.get("GITEA_TOKEN"):
        return None
    from gitstate.forges.gitea_api import GiteaApi
    from gitstate.forges.gitea_project import GiteaProject

    site = settings.forge_url.rstrip("/") or address.site
    if urlsplit(site).hostname != address.host:
        raise ForgeError(
            f"{settings.lookup(Settings.forge_url)[1]} has to be a URL on {address.host}, the remote's host"
        )
    api = GiteaApi(connection, site)
    if is_known:
        return GiteaProject(api, address._replace(site=site))
    with suppress(Outage):  # What gh then says of the host names the setting too.
        if api.is_there():
            raise _unconfirmed(api.host)
    return None


def _unconfirmed(host: str) -> ForgeError:
    """Any host can look like Gitea, and the token may be another's."""
    advice = "put its token in GITEA_TOKEN, and run: git config grind.forge gitea"
    return ForgeError(f"{host} seems to run Gitea or Forgejo; {advice}")
