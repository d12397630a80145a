"""A scripted GitHub on a unix socket, for driving the real `gh`. A bare repository stands for the hosted one.

    with GitHub(bare) as github:
        os.environ |= github.environment(home)
        github.trouble["Open"] = [(502, {"message": "Bad Gateway"})]

A call is named by its GraphQL operation, or by the last part of its REST path. Each entry of `trouble`
answers one call: a status, a body and maybe headers, or a function that is given one that makes the usual
reply.

To teach it more, add to `github.operations` (by GraphQL operation: a function of the variables that returns
the data) or to `github.routes` (by method and a pattern for the path below the repository: a function of the
body or the query's parameters, and of the pattern's groups, that returns a reply). Every GraphQL query is
checked against GitHub's published schema.
"""

import functools
import itertools
import json
import os
import re
import socketserver
import subprocess
import tempfile
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, unquote

import graphql

from tests.support.serving import Scripted
from tests.support.tools import from_conda, from_npm

TOKEN = "made-up-token"
OWNER, PROJECT = "owner", "owner/project"
URL = f"https://github.com/{PROJECT}"
PAGE = 2


def comment(body, author=OWNER, editor=None, state="SUBMITTED"):
    return {
        "body": body,
        "state": state,
        "viewerDidAuthor": author == OWNER,
        "author": author and {"login": author},
        "editor": editor and {"login": editor},
    }


def thread(id, *comments, path="a.txt", **fields):
    usual = {"id": id, "path": path, "line": 1, "isResolved": False, "isOutdated": False}
    return usual | {"comments": comments} | fields


def refusal(message):
    """GraphQL reports errors with status 200."""
    return 200, {"data": None, "errors": [{"type": "UNPROCESSABLE", "message": message}]}


def page(nodes, after=None):
    start = int(after or 0)
    end = min(start + PAGE, len(nodes))
    info = {"hasNextPage": end < len(nodes), "endCursor": str(end) if nodes else None}
    return {"nodes": nodes[start:end], "pageInfo": info}


def rest_page(items, parameters):
    start = (int(parameters.get("page", 1)) - 1) * PAGE
    return 200, items[start : start + PAGE], {"link": '<more>; rel="next"'} if items[start + PAGE :] else {}


@functools.cache
def schema():
    installed = from_npm("@octokit/graphql-schema@15.26.1").parent / "@octokit/graphql-schema"
    return graphql.build_client_schema(json.loads((installed / "schema.json").read_text()), assume_valid=True)


@functools.cache
def checked(query):
    """The parsed query, which GitHub's schema has to allow."""
    document = graphql.parse(query)
    assert not (errors := graphql.validate(schema(), document)), errors
    return document


class GitHub(Scripted, socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, bare):
        self._folder = tempfile.TemporaryDirectory()  # A socket's path must be short.
        super().__init__(os.path.join(self._folder.name, "api"), _Handler)
        self.bare = bare
        self.requests, self.threads = [], []
        self.labels, self.trouble = {}, {}
        self.permissions = {OWNER: "admin"}
        self.comments = []
        """Those of all issues and requests, as REST shows them, each with the `number` that it is on."""
        self.ids = itertools.count(1)
        self.operations = {"Viewer": lambda variables: {"viewer": {"login": OWNER}}}
        self.routes = {
            ("GET", "collaborators/(.+)/permission"): self._permission,
            ("GET", r"issues/(\d+)/comments"): self._list_comments,
            ("POST", r"issues/(\d+)/comments"): lambda body, number: (201, self.say(number, body["body"])),
            ("DELETE", r"issues/comments/(\d+)"): self._delete_comment,
        }
        schema()

    def server_close(self):
        super().server_close()
        self._folder.cleanup()

    def environment(self, home):
        """Installs gh, sends all its traffic to the socket, and returns the variables to add."""
        (home / "gh").mkdir()
        settings = f'version: "1"\nhttp_unix_socket: {self.server_address}\ntelemetry: disabled\n'
        (home / "gh/config.yml").write_text(settings)
        return {
            "PATH": f"{from_conda('gh=2.102.0')}{os.pathsep}{os.environ['PATH']}",
            "GH_CONFIG_DIR": str(home / "gh"),
            "GH_TOKEN": TOKEN,
            "GH_TELEMETRY": "0",
            "GH_NO_UPDATE_NOTIFIER": "1",
            "GH_NO_EXTENSION_UPDATE_NOTIFIER": "1",
        }

    def add_request(self, branch, **fields):
        number = len(self.requests) + 1
        request = {
            "number": number,
            "url": f"{URL}/pull/{number}",
            "state": "OPEN",
            "mergeable": "UNKNOWN",
            "body": "",
            "headRefName": branch,
            "baseRefName": "main",
            "isCrossRepository": False,
            "author": {"login": OWNER},
            "labels": [],
            "assignees": [],
        } | fields
        self.requests.append(request)
        return request

    def say(self, number, body, login=OWNER):
        """Adds a comment to an issue or a request."""
        id = next(self.ids)
        user = {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}
        url = f"{URL}/issues/{number}#issuecomment-{id}"
        self.comments.append({"id": id, "number": int(number), "body": body, "user": user, "html_url": url})
        return self.comments[-1]

    def _permission(self, parameters, login):
        return 200, {"permission": self.permissions.get(unquote(login), "read")}

    def _list_comments(self, parameters, number):
        return rest_page([x for x in self.comments if x["number"] == int(number)], parameters)

    def _delete_comment(self, parameters, id):
        self.comments[:] = [x for x in self.comments if x["id"] != int(id)]
        return 204, b""

    def answer(self, method, path, body):
        is_graphql = path == "/graphql"
        name = re.match(r"\w+ (\w+)", body["query"])[1] if is_graphql else path.rpartition("/")[2]

        def usual():
            if not is_graphql:
                return self._rest(method, path, body)
            checked(body["query"])
            return self._graphql(name, body["variables"])

        reply = self.trouble[name].pop(0) if self.trouble.get(name) else usual()
        return reply(usual) if callable(reply) else reply

    def _graphql(self, operation, variables):
        after = variables.get("after")
        if "owner" in variables and (name := f"{variables['owner']}/{variables['name']}") != PROJECT:
            return refusal(f"Could not resolve to a Repository with the name '{name}'.")
        if operation in self.operations:
            data = self.operations[operation](variables)
            return data if isinstance(data, tuple) else (200, {"data": data})
        match operation:
            case "Open":
                return self._open(**variables["input"])
            case "Replies":
                comments = next(x["comments"] for x in self.threads if x["id"] == variables["thread"])
                return 200, {"data": {"node": {"comments": page(comments, after)}}}
            case "Repository":
                found = {"id": "R_1", "nameWithOwner": PROJECT}
            case "Label":
                found = {"label": {"name": variables["label"]} if variables["label"] in self.labels else None}
            case "Requests":
                requests = [x for x in self.requests if x["headRefName"] == variables["branch"]]
                found = {"pullRequests": page(requests, after)}
            case "Threads":
                threads = [x | {"comments": page(x["comments"])} for x in self.threads]
                found = {"pullRequest": {"reviewThreads": page(threads, after)}}
        return 200, {"data": {"repository": found}}

    def _open(self, repositoryId, headRefName, baseRefName, title, body):
        assert repositoryId == "R_1" and 0 < len(title) <= 256 and len(body) <= 65536
        span = f"refs/heads/{baseRefName}..refs/heads/{headRefName}"
        if not subprocess.run(["git", "rev-list", span], cwd=self.bare, capture_output=True).stdout:
            return refusal(f"No commits between {baseRefName} and {headRefName}")
        same = {"headRefName": headRefName, "baseRefName": baseRefName, "state": "OPEN"}
        if any(same.items() <= x.items() and not x["isCrossRepository"] for x in self.requests):
            return refusal(f"A pull request already exists for {OWNER}:{headRefName}.")
        request = self.add_request(headRefName, baseRefName=baseRefName, title=title, body=body)
        return 200, {"data": {"createPullRequest": {"pullRequest": request}}}

    def _rest(self, method, path, body):
        for (wanted, pattern), route in self.routes.items():
            if method == wanted and (found := re.fullmatch(f"/repos/{PROJECT}/{pattern}", path)):
                return route(body, *found.groups())
        match path.removeprefix(f"/repos/{PROJECT}/").split("/"):
            case ["labels"] if body["name"] in self.labels:
                return 422, {"message": "Validation Failed", "errors": [{"code": "already_exists"}]}
            case ["labels"]:
                self.labels[body["name"]] = body["color"]
                return 201, body
            case ["issues", number, "labels" | "assignees" as kind]:
                request = self.requests[int(number) - 1]
                request[kind] = list(dict.fromkeys(request[kind] + body[kind]))
                return 200, {}
        raise AssertionError(f"GitHub has no {path}")


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        assert self.headers["host"] == "api.github.com"
        path, _, query = self.path.partition("?")
        body = json.loads(self._body() or "null") or dict(parse_qsl(query))
        headers = {}
        if self.headers["authorization"] == f"token {TOKEN}":
            status, reply, *more = self.server.answer(self.command, path, body)
            headers = dict(*more)
        else:
            status, reply = 401, {"message": "Bad credentials"}
        is_raw = isinstance(reply, bytes)
        content = reply if is_raw else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("content-type", "text/html" if is_raw else "application/json; charset=utf-8")
        self.send_header("content-length", len(content))
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_PUT = do_PATCH = do_DELETE = do_POST

    def _body(self):
        if "content-length" in self.headers:
            return self.rfile.read(int(self.headers["content-length"]))
        if "transfer-encoding" not in self.headers:
            return b""
        chunks = []
        while not chunks or chunks[-1]:
            size = int(self.rfile.readline(), 16)
            chunks.append(self.rfile.read(size + 2)[:size])
        return b"".join(chunks)
