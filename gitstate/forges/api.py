"""What the APIs of all forges share: calls with JSON, lists in pages, and rate limits."""

import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, TypeVar
from urllib.parse import urlencode

import msgspec

from gitstate.agents.events import text
from gitstate.errors import Interrupted
from gitstate.forges.errors import ForgeError, Outage
from gitstate.model.text import flat
from gitstate.sandbox.process import Stop

T = TypeVar("T")
Body = Mapping[str, object] | None

_USUAL_WAIT = 60.0
"""Seconds to wait for a rate limit that names no time. GitHub asks for a minute at least."""
_MOST_PAGES = 1000


class Connection(NamedTuple):
    """How to call a forge: the variables with the login, the time limits, and what ends a call sooner."""

    environ: Mapping[str, str]
    timeout: float
    """Seconds for one answer."""
    stop: Stop
    redact: Callable[[str], str]
    longest_wait: float = 0
    """Seconds for which one call waits out rate limits. After that, they count as an outage."""


class Reply(NamedTuple):
    """An HTTP response. The names of its headers are in lower case."""

    status: int
    headers: Mapping[str, str]
    content: bytes


class Api(ABC):
    """A forge's REST API. Paths are relative to its root, such as `repos/OWNER/NAME/issues`."""

    page_size: Mapping[str, int]
    """The parameter that asks for the largest page."""

    def __init__(self, connection: Connection, host: str) -> None:
        self.connection = connection
        self.host = host

    @abstractmethod
    def _send(self, method: str, path: str, body: Body) -> Reply:
        """One request, whatever its status. Raises `Outage` if no answer comes."""

    @abstractmethod
    def _login_advice(self) -> str: ...

    @abstractmethod
    def _may_have_more(self, page: Reply) -> bool: ...

    def call(self, method: str, path: str, body: Body = None) -> Reply:
        """Waits out rate limits. Any other status of 400 or more is raised."""
        waited = 0.0
        while self._is_limited(reply := self._send(method, path, body)):
            pause = _pause(reply)
            waited += pause
            if waited > self.connection.longest_wait:
                raise Outage(f"the rate limit of {self.host} is used up for {pause:.0f} s", reply.status)
            if self.connection.stop.wait(pause):
                raise Interrupted
        if reply.status == 401:
            raise ForgeError(self._login_advice(), 401)
        if reply.status >= 400:
            kind = Outage if reply.status >= 500 else ForgeError
            raise kind(f"{self.host} answered HTTP {reply.status}{self._complaint(reply)}", reply.status)
        return reply

    def get(self, path: str, kind: type[T], **parameters: str | int) -> T:
        return self.decode(self.call("GET", _with(path, parameters)), kind)

    def post(self, path: str, body: Body, kind: type[T]) -> T:
        return self.decode(self.call("POST", path, body), kind)

    def find(self, path: str, kind: type[T]) -> T | None:
        """As `get`, but None for what does not exist."""
        try:
            return self.get(path, kind)
        except ForgeError as error:
            if error.status in (404, 410):
                return None
            raise

    def pages(self, path: str, kind: type[T], inside: str = "", **parameters: str | int) -> Iterator[T]:
        """The items of every page. `inside` is the key of the list, where a page is an object."""
        previous: object = None
        for number in itertools.count(1):
            reply = self.call("GET", _with(path, {**parameters, **self.page_size, "page": number}))
            page = self.decode(reply, object)
            items = page.get(inside) if inside and isinstance(page, dict) else page
            # Some of Gitea's lists ignore the page's number, and some are null when empty.
            if not items or items == previous:
                return
            yield from (self.read(item, kind) for item in self.read(items, list))
            if not self._may_have_more(reply):
                return
            if number == _MOST_PAGES:
                raise ForgeError(f"the pages that {self.host} sends have no end")
            previous = items

    def decode(self, reply: Reply, kind: type[T]) -> T:
        try:
            return self.read(msgspec.json.decode(reply.content), kind)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise Outage(f"the answer from {self.host} cannot be read: {error}") from None

    def read(self, value: object, kind: type[T]) -> T:
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            raise ForgeError(f"the answer from {self.host} cannot be read: {error}") from None

    def _is_limited(self, reply: Reply) -> bool:
        return reply.status == 429

    def _complaint(self, reply: Reply) -> str:
        try:
            said = text(msgspec.json.decode(reply.content), "message")
        except (msgspec.DecodeError, UnicodeError):
            said = ""
        return f": {flat(self.connection.redact(said))[:1000]}" if said else ""


def _with(path: str, parameters: Mapping[str, str | int]) -> str:
    return f"{path}?{urlencode(parameters)}" if parameters else path


def _pause(reply: Reply) -> float:
    after, reset = (reply.headers.get(name, "") for name in ("retry-after", "x-ratelimit-reset"))
    if after.isdecimal():
        return max(float(after), 1)
    if reset.isdecimal() and reply.headers.get("x-ratelimit-remaining") == "0":
        return max(float(reset) - time.time(), 1)
    return _USUAL_WAIT
