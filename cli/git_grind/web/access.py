"""Who may see the board, who may act on it, and what its pages may do.

A browser sends a cookie to every port of a host, and so to any server that an agent starts. The cookie
therefore only opens the pages. The token itself is sent in a header, by the board's own script.
"""

import hmac
import ipaddress
import os
import re
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

PRIVATE_ADDRESS = "127.0.0.1"
NEEDS_TOKEN = "This needs the token. Open the address that git grind web printed, which has it.\n"
_HOST_HEADER = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:\[\]]+))(?::\d+)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
    " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_COOKIE_SECONDS = 400 * 24 * 3600  # The most that browsers allow.


class Access:
    """The host names that the board answers to, and the secrets that it asks for."""

    def __init__(
        self, host: str, address: str, port: int, token: str, *, read_only: bool = False, proxy_url: str = ""
    ) -> None:
        """`host` is what the user asked for, and `address` what it came to. `proxy_url` may lead here too."""
        self.read_only = read_only
        self._is_public = address != PRIVATE_ADDRESS
        self._token = token
        self.viewing_key = hmac.new(token.encode(), b"viewing", "sha256").hexdigest()[:32]
        """Opens the pages of a public board. The token cannot be worked out from it."""
        self.cookie = f"grind-token-{port}"
        self._is_everywhere = ipaddress.ip_address(address).is_unspecified
        machine = os.uname().nodename.lower()
        self._names = {host.lower(), address, "localhost", PRIVATE_ADDRESS, "::1"}
        if self._is_everywhere:
            self._names |= {machine, f"{machine}.local"}
        self._proxy_name = urlsplit(proxy_url).hostname or ""
        shown = machine if self._is_everywhere else f"[{host}]" if ":" in host else host
        self.plain_url = f"http://{shown}:{port}/"
        secret = token if not read_only else self.viewing_key if self._is_public else ""
        self.url = self.plain_url + (secret and f"?token={secret}")

    def knows_host(self, header: str) -> bool:
        """Whether a Host header names this board.

        Another site's name that resolves to this machine gets no answer. The port is ignored, since tunnels
        change it.
        """
        name = _name_in(header)
        is_known = name in (*self._names, self._proxy_name) or (self._is_everywhere and _is_address(name))
        return bool(name) and is_known

    def guards_reading(self, header: str) -> bool:
        """Whether a request with this Host header may come from another machine."""
        return self._is_public or _name_in(header) not in self._names

    def lets_see(self, secret: str) -> bool:
        return _is_same(secret, self.viewing_key) or _is_same(secret, self._token)

    def lets_act(self, secret: str) -> bool:
        return not self.read_only and _is_same(secret, self._token)

    def is_from_its_owner(self, request: HTTPConnection) -> bool:
        """Whether the request carries the token, and no other site made the browser send it."""
        headers = request.headers
        is_own_page = headers.get("sec-fetch-site", "same-origin") == "same-origin" and (
            "origin" not in headers or headers["origin"].partition("://")[2] == headers.get("host")
        )
        return is_own_page and self.lets_act(headers.get("authorization", "").removeprefix("Bearer "))


class Guard:
    """ASGI middleware that refuses what `Access` does not allow, and adds the security headers."""

    def __init__(self, application: ASGIApp, access: Access) -> None:
        self._application = application
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, access = HTTPConnection(scope), self._access
        answer, headers, host = self._application, _HEADERS, request.headers.get("host", "")
        if not access.knows_host(host):
            answer = PlainTextResponse("This board is not served under that host name.\n", 403)
        elif scope["method"] not in ("GET", "HEAD"):
            if access.read_only:
                answer = PlainTextResponse("This board is read-only.\n", 405)
            elif not access.is_from_its_owner(request):
                answer = PlainTextResponse(NEEDS_TOKEN, 403)
        elif access.guards_reading(host) and access.lets_see(request.query_params.get("token", "")):
            cookie = f"{access.cookie}={access.viewing_key}; Max-Age={_COOKIE_SECONDS}"
            headers = headers | {"Set-Cookie": f"{cookie}; Path=/; HttpOnly; SameSite=Lax"}
        elif access.guards_reading(host) and not access.lets_see(request.cookies.get(access.cookie, "")):
            answer = PlainTextResponse(NEEDS_TOKEN, 403)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(headers)
                MutableHeaders(scope=message).setdefault("Cache-Control", "no-cache")
            await send(message)

        await answer(scope, receive, send_with_headers)


def _name_in(header: str) -> str:
    match = _HOST_HEADER.fullmatch(header.lower())
    return (match[1] or match[2]) if match else ""


def _is_same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
