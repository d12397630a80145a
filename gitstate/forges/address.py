"""Which repository on which host a remote stands for."""

import re
from typing import NamedTuple

from gitstate.errors import GrindError
from gitstate.git.repository import Repository

_HOST = r"(?P<host>\w[\w.-]*)"
_PATH = r"(?P<owner>\w[\w.-]*)/(?P<name>[\w.-]+?)(?:\.git)?/?"
_URLS = (rf"[\w+]+://(?:[^/]*@)?{_HOST}(?::\d+)?/{_PATH}", rf"(?:[^/@]+@)?{_HOST}:/?{_PATH}")
_SHORT = rf"(?:{_HOST}/)?{_PATH}"
_GITHUB = "github.com"


class Address(NamedTuple):
    """Where a repository is on a forge: the host, the owner and the name."""

    host: str
    owner: str
    name: str


def address_of(repository: Repository, remote: str) -> Address:
    """`GH_REPO` overrides the remote's URL, as it does for gh itself."""
    if chosen := repository.environ.get("GH_REPO"):
        texts, patterns = [chosen], [*_URLS, _SHORT]
    else:
        # `insteadOf` may expand a short name into the host's URL, or turn that URL into a mirror's.
        texts = [repository.git.text("remote", "get-url", remote), repository.config[f"remote.{remote}.url"]]
        patterns = [*_URLS]
    found = next(filter(None, (re.fullmatch(form, text) for text in texts for form in patterns)), None)
    if not found:
        source = "GH_REPO" if chosen else f"the URL of {remote}"
        raise GrindError(f"{source} names no repository on GitHub; set GH_REPO to [HOST/]OWNER/NAME")
    host = (found["host"] or repository.environ.get("GH_HOST") or _GITHUB).lower()
    return Address(_GITHUB if host.endswith(f".{_GITHUB}") else host, found["owner"], found["name"])
