"""GitHub's API, through `gh api` and its login. Text goes in as JSON on stdin, so none becomes a flag."""

import json
import math
import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from gitstate.agents.events import field
from gitstate.errors import Interrupted
from gitstate.forges.address import is_github
from gitstate.forges.api import Api, Body, Reply
from gitstate.forges.errors import ForgeError, Outage
from gitstate.model.text import flat
from gitstate.sandbox.process import CANNOT_START, run_process

T = TypeVar("T")

PAGE = "pageInfo { hasNextPage endCursor }"
"""What a query that is given to `GhApi.nodes` has to ask for, beside `nodes`."""

_UNATTENDED = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1"}
# These would put colours or a trace into what we read.
_DECORATING = ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG")
_NEEDS_LOGIN = 4
_ALLOW_ESCAPES = "--allow-escape-sequences"
"""A newer gh withholds a coloured log without this flag, and an older one does not know it."""
_HEAD = re.compile(rb"HTTP/\S+ (\d{3})[^\n]*\n((?:[^\r\n]+\r?\n)*)\r?\n")


class Node(Struct, frozen=True, rename="camel"):
    """The base of what is read from a GraphQL answer."""


class _PageInfo(Node, frozen=True):
    has_next_page: bool
    end_cursor: str | None


class _Page(Node, frozen=True):
    nodes: list[dict[str, object] | None]
    page_info: _PageInfo


class _Problem(Node, frozen=True):
    message: str
    type: str = ""


class _Answer(Node, frozen=True):
    data: object = None
    errors: list[_Problem] = []


class _Output:
    def __init__(self) -> None:
        self.answer, self.complaint = bytearray(), bytearray()

    def hear(self, chunk: bytes, *, is_stdout: bool) -> None:
        (self.answer if is_stdout else self.complaint).extend(chunk)

    def patience(self, pid: int) -> float:
        return math.inf


class GhApi(Api):
    """GitHub's REST and GraphQL APIs on one host."""

    page_size = {"per_page": 100}

    def ask(self, query: str, variables: Mapping[str, object], path: str) -> object:
        """What a GraphQL answer has at a path such as `repository.issue`. Any error in it is raised."""
        answer = self.post("graphql", {"query": query, "variables": variables}, _Answer)
        if answer.errors:
            said = flat(self.connection.redact("; ".join(error.message for error in answer.errors)))
            status = 404 if all(error.type == "NOT_FOUND" for error in answer.errors) else 0
            raise ForgeError(f"{self.host} answered: {said[:1000]}", status)
        return field(answer.data, *path.split("."))

    def nodes(
        self, query: str, variables: Mapping[str, object], path: str, kind: type[T], first_page: object = None
    ) -> Iterator[T]:
        """Those of every page of a connection. The query takes the cursor as `$after`."""
        page = self.read(first_page or self.ask(query, variables, path), _Page)
        followed: set[str | None] = {None}
        while True:
            yield from (self.read(node, kind) for node in page.nodes if node)
            if not page.page_info.has_next_page:
                return
            cursor = page.page_info.end_cursor
            if cursor in followed:
                raise ForgeError(f"the pages that {self.host} sends go in a circle")
            followed.add(cursor)
            page = self.read(self.ask(query, {**variables, "after": cursor}, path), _Page)

    def _send(self, method: str, path: str, body: Body, *more_flags: str) -> Reply:
        connection, output = self.connection, _Output()
        environ = {name: value for name, value in connection.environ.items() if name not in _DECORATING}
        flags = [f"--hostname={self.host}", f"--method={method}", "--include", *more_flags]
        with tempfile.TemporaryDirectory() as folder:
            exit = run_process(
                ["gh", "api", *flags, *([] if body is None else ["--input=-"]), path],
                stdin=b"" if body is None else json.dumps(body).encode(),
                cwd=Path(folder),
                env=environ | _UNATTENDED,
                output=Path(folder, "output"),
                timeout=connection.timeout,
                stop=connection.stop,
                listener=output,
            )
        if exit.ended == "stopped":
            raise Interrupted
        if exit.ended == "timeout":
            raise Outage(f"{self.host} gave gh no answer within {connection.timeout:g} s")
        if exit.code in CANNOT_START:
            advice = f"install it from https://cli.github.com{self._other_forge()}"
            raise ForgeError(f"calls to GitHub need gh, which is not on PATH; {advice}")
        if exit.code == _NEEDS_LOGIN:
            raise ForgeError(self._login_advice(), 401)
        if exit.code and _ALLOW_ESCAPES.encode() in output.complaint and method == "GET" and not more_flags:
            return self._send(method, path, body, _ALLOW_ESCAPES)
        if not (head := _HEAD.match(output.answer)):
            said = flat(connection.redact(output.complaint.decode(errors="replace"))).removeprefix("gh: ")
            cause = said[:1000] or f"exit code {exit.code}"
            raise Outage(f"gh failed on {self.host}: {cause}{self._other_forge()}")
        lines = (line.partition(":") for line in head[2].decode(errors="replace").splitlines())
        headers = {name.lower(): value.strip() for name, _, value in lines}
        return Reply(int(head[1]), headers, bytes(output.answer[head.end() :]))

    def _login_advice(self) -> str:
        advice = f"run: gh auth login --hostname {self.host}{self._other_forge()}"
        return f"gh is not logged in to {self.host}; {advice}"

    def _complaint(self, reply: Reply) -> str:
        is_foreign = reply.status < 500 and "x-github-request-id" not in reply.headers
        return super()._complaint(reply) + (self._other_forge() if is_foreign else "")

    def _other_forge(self) -> str:
        advice = "set GITEA_TOKEN and run: git config grind.forge gitea"
        return "" if is_github(self.host) else f" (if {self.host} is a Gitea or Forgejo, {advice})"

    def _may_have_more(self, page: Reply) -> bool:
        return 'rel="next"' in page.headers.get("link", "")

    def _is_limited(self, reply: Reply) -> bool:
        if reply.status == 200:  # GraphQL. In a string of the data, these quotes would be escaped.
            is_json = "json" in reply.headers.get("content-type", "")
            return is_json and bool(re.search(rb'"type": ?"RATE_LIMIT(ED)?"', reply.content))
        return reply.status == 429 or (reply.status == 403 and b"rate limit" in reply.content.lower())
