"""The API of Gitea, which Forgejo shares, over HTTP with `GITEA_TOKEN`."""

import ssl
from functools import cached_property
from urllib.parse import urlsplit

import httpx

from gitstate.errors import Interrupted
from gitstate.forges.api import Api, Body, Connection, Reply
from gitstate.forges.errors import ForgeError, Outage
from gitstate.model.text import flat

TOKEN = "GITEA_TOKEN"


class GiteaApi(Api):
    """The REST API of the Gitea at a URL. The token follows no redirect to another host."""

    page_size = {"limit": 50}

    def __init__(self, connection: Connection, url: str) -> None:
        super().__init__(connection, urlsplit(url).netloc)
        self._site = url

    def is_there(self) -> bool:
        """Whether the host answers as Gitea does. It is asked without the token."""
        reply = self._request("GET", "api/v1/version", None, {})
        # One that hides everything from visitors says so, in words of its own.
        sign = b'"version"' if reply.status == 200 else b"signed in user"
        return "json" in reply.headers.get("content-type", "") and sign in reply.content

    def visit(self, path: str) -> Reply:
        """A page outside the API, as a visitor who is not signed in gets it."""
        return self._request("GET", path, None, {})

    def _send(self, method: str, path: str, body: Body) -> Reply:
        token = self.connection.environ.get(TOKEN, "").strip()
        if not (token and token.isascii() and token.isprintable()):
            raise ForgeError(self._login_advice(), 401)
        return self._request(method, f"api/v1/{path}", body, {"Authorization": f"token {token}"})

    def _request(self, method: str, path: str, body: Body, headers: dict[str, str]) -> Reply:
        if self.connection.stop.is_set():
            raise Interrupted
        try:
            # A redirect would turn any other method into a GET, which then seems to have worked.
            with httpx.Client(timeout=self.connection.timeout, verify=self._trust) as client:
                response = client.request(
                    method,
                    f"{self._site}/{path}",
                    json=body,
                    headers=headers,
                    follow_redirects=method == "GET",
                )
        except httpx.HTTPError as error:
            cause = flat(self.connection.redact(str(error))) or type(error).__name__
            raise Outage(f"{self.host} cannot be reached: {cause}") from None
        if response.has_redirect_location:
            raise ForgeError(f"the repository has moved on {self.host}; give the remote its new URL")
        return Reply(response.status_code, dict(response.headers), response.content)

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        """Made once, because reading the certificates takes longer than a call."""
        return httpx.create_ssl_context()

    def _login_advice(self) -> str:
        scopes = "write:repository, write:issue, read:user and read:organization"
        return f"{self.host} needs a valid access token in {TOKEN}, with the scopes {scopes}"

    def _may_have_more(self, page: Reply) -> bool:
        # Many lists have no links, and a short page proves nothing, since some are filtered after paging.
        return 'rel="next"' in page.headers.get("link", 'rel="next"')
