"""Which repository on which host a remote stands for."""

import re
from typing import NamedTuple

from gitstate.forges.errors import ForgeError
from gitstate.git.repository import Repository

_HOST = r"(?P<host>\w[\w.-]*)"
_PATH = r"(?P<owner>\w[\w.-]*)/(?P<name>[\w.-]+?)(?:\.git)?/?"
_URLS = (
    rf"(?P<scheme>https?)://(?:[^/]*@)?{_HOST}(?P<rest>(?::\d+)?(?:/[\w.~-]+)*?)/{_PATH}",
    rf"[\w+]+://(?:[^/]*@)?{_HOST}(?::\d+)?/{_PATH}",
    rf"(?:[^/@]+@)?{_HOST}:/?{_PATH}",
)
_SHORT = rf"(?:{_HOST}/)?{_PATH}"
_GITHUB = "github.com"


class Address(NamedTuple):
    """Where a repository is on a forge: the host, the owner and the name."""

    host: str
    owner: str
    name: str
    site: str
    """The URL of the forge's front page. For a remote over SSH, it is a guess."""


def is_github(host: str) -> bool:
    """Whether the name alone shows it. A company's own GitHub may have any name."""
    return host == _GITHUB or host.endswith(".ghe.com")


def address_of(repository: Repository, remote: str) -> Address:
    # `insteadOf` may expand a short name into the host's URL, or turn that URL into a mirror's.
    texts = [repository.git.text("remote", "get-url", remote), repository.config[f"remote.{remote}.url"]]
    return _read(repository, f"the URL of {remote}", texts, _URLS)


def address_for_gh(repository: Repository) -> Address | None:
    """That in `GH_REPO`, which overrides a remote's URL as it does for gh itself."""
    chosen = repository.environ.get("GH_REPO")
    return _read(repository, "GH_REPO", [chosen], (*_URLS, _SHORT)) if chosen else None


def _read(repository: Repository, source: str, texts: list[str], forms: tuple[str, ...]) -> Address:
    found = next(filter(None, (re.fullmatch(form, text) for text in texts for form in forms)), None)
    if not found:
        raise ForgeError(
            f"{source} names no repository on a forge; for GitHub, set GH_REPO to [HOST/]OWNER/NAME"
        )
    parts = found.groupdict()
    host = (parts["host"] or repository.environ.get("GH_HOST") or _GITHUB).lower()
    host = _GITHUB if host.endswith(f".{_GITHUB}") else host
    site = f"{parts.get('scheme', 'https')}://{host}{parts.get('rest', '')}"
    return Address(host, parts["owner"], parts["name"], site)
