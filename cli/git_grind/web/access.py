"""Who may see the board, and what its pages may do."""

import ipaddress
import os
import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

PRIVATE_ADDRESS = "127.0.0.1"
_HOST_HEADER = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:\[\]]+))(?::\d+)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
    " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Access:
    """The host names that the board answers to, and the token that it asks for on a public address."""

    def __init__(self, host: str, address: str, port: int) -> None:
        """`host` is what the user asked for, and `address` what it came to."""
        self.token = "" if address == PRIVATE_ADDRESS else secrets.token_urlsafe(24)
        # A browser sends a cookie to every port of a host, so two boards need two names.
        self.cookie = f"grind-token-{port}"
        self._is_everywhere = ipaddress.ip_address(address).is_unspecified
        machine = os.uname().nodename.lower()
        self._names = {host.lower(), address, "localhost", PRIVATE_ADDRESS, "::1"}
        if self._is_everywhere:
            self._names |= {machine, f"{machine}.local"}
        shown = machine if self._is_everywhere else f"[{host}]" if ":" in host else host
        self.url = f"http://{shown}:{port}/{self.token and f'?token={self.token}'}"

    def knows_host(self, header: str) -> bool:
        """Whether a Host header names this board.

        Another site's name that resolves to this machine gets no answer. The port is ignored, since tunnels
        change it.
        """
        match = _HOST_HEADER.fullmatch(header.lower())
        name = (match[1] or match[2]) if match else ""
        return bool(name) and (name in self._names or (self._is_everywhere and _is_address(name)))

    def accepts(self, token: str) -> bool:
        return secrets.compare_digest(token.encode(errors="replace"), self.token.encode())


class Guard:
    """ASGI middleware that refuses what `Access` does not allow, and adds the security headers."""

    def __init__(self, application: ASGIApp, access: Access) -> None:
        self._application = application
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, access = HTTPConnection(scope), self._access
        answer, headers = self._application, _HEADERS
        if not access.knows_host(request.headers.get("host", "")):
            answer = PlainTextResponse("This board is not served under that host name.\n", 403)
        elif access.token and access.accepts(request.query_params.get("token", "")):
            headers = headers | {
                "Set-Cookie": f"{access.cookie}={access.token}; Path=/; HttpOnly; SameSite=Lax"
            }
        elif access.token and not access.accepts(request.cookies.get(access.cookie, "")):
            answer = PlainTextResponse(
                "Open the address that git grind web printed; it has the token.\n", 403
            )

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(headers)
                MutableHeaders(scope=message).setdefault("Cache-Control", "no-cache")
            await send(message)

        await answer(scope, receive, send_with_headers)


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
