"""Listening, and stopping in good order."""

import errno
import secrets
import socket
from collections.abc import Callable

import uvicorn

from git_grind.web.access import Access, Guard
from git_grind.web.feed import Feed
from git_grind.web.pages import application
from git_grind.web.token import board_token
from gitstate.actions.guards import is_in_session
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError

DEFAULT_PORT = 8417
"""A browser gives the token to any page from this port, so it is not one that projects use, as 8080 is."""


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, feed: Feed, on_ready: Callable[[], None]) -> None:
        super().__init__(config)
        self._feed = feed
        self._on_ready = on_ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._feed.start()
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._feed.stop()  # Open pages would keep the server waiting for ever.
        await super().shutdown(sockets)


def serve(
    workspace: Workspace, host: str, port: int | None, announce: Callable[[Access], None], *, read_only: bool
) -> None:
    """Serves the board until a signal ends it. `announce` is called once it answers."""
    with _listen(host, port) as listener:
        address, port_taken = listener.getsockname()[:2]
        # A board that a session serves has no way to the token, and needs a secret that nobody knows.
        token = secrets.token_urlsafe() if is_in_session(workspace) else board_token(workspace)
        proxy_url = workspace.settings.board_url
        access = Access(host, address, port_taken, token, read_only=read_only, proxy_url=proxy_url)
        feed = Feed(workspace, fetches=bool(workspace.settings.remote) and not read_only)
        config = uvicorn.Config(
            Guard(application(workspace, feed, access), access),
            log_level="error",
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=3,
        )
        _Server(config, feed, lambda: announce(access)).run([listener])


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    chosen = DEFAULT_PORT if port is None else port
    try:
        listener = socket.create_server((host, chosen), family=family)
    except (OSError, TypeError) as error:
        if port is None and getattr(error, "errno", 0) == errno.EADDRINUSE:
            return _listen(host, 0)
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise GrindError(
            f"cannot listen on {host}, port {chosen}: {cause}; try another --host or --port"
        ) from None
    # Connections inherit this. Without it, a page's body waits for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
