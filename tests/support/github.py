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
checked against GitHub's published schema, and those about pull requests are executed by it too.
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


def actor(login):
    is_bot = login.endswith("[bot]")
    return {"login": login.removesuffix("[bot]"), "__typename": "Bot" if is_bot else "User"}


def _connection(nodes):
    return lambda info, after=None, **others: page(nodes, after)


class _Refused(Exception):
    pass


class GitHub(Scripted, socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, bare):
        self._folder = tempfile.TemporaryDirectory()  # A socket's path must be short.
        super().__init__(os.path.join(self._folder.name, "api"), _Handler)
        self.bare = bare
        self.requests = []
        self.forks = {}
        """The bare repository of each, by OWNER/NAME."""
        self.checks, self.runs, self.logs = {}, {}, {}
        """By commit, by the id of a workflow's run, and by the id of a job."""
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
            ("PATCH", r"pulls/(\d+)"): lambda body, number: (200, self.request(number).update(body)),
            ("PUT", r"pulls/(\d+)/merge"): self._merge,
            ("GET", r"actions/runs/(\d+)"): lambda _, id: (200, self.runs[int(id)]),
            ("POST", r"actions/runs/(\d+)/rerun-failed-jobs"): self._rerun,
            ("GET", r"actions/jobs/(\d+)/logs"): lambda _, id: (200, self.logs[int(id)].encode()),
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
            "GOGC": "off",  # It saves a fifth of the time that each call of gh takes.
            "GH_NO_UPDATE_NOTIFIER": "1",
            "GH_NO_EXTENSION_UPDATE_NOTIFIER": "1",
        }

    def git(self, *arguments, bare=None):
        command = ["git", "-C", bare or self.bare, *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    def add_request(self, branch, source=PROJECT, **fields):
        number = len(self.requests) + 1
        request = {
            "number": number,
            "url": f"{URL}/pull/{number}",
            "state": "OPEN",
            "mergeable": "MERGEABLE",
            "mergeStateStatus": "CLEAN",
            "isDraft": False,
            "isInMergeQueue": False,
            "body": "",
            "headRefName": branch,
            "headRepository": {"id": source},
            "baseRefName": "main",
            "author": actor(OWNER),
            "labels": [],
            "assignees": [],
            "reviews": [],
            "threads": [],
        } | fields
        self.requests.append(request)
        return request

    def request(self, number):
        return self.requests[int(number) - 1]

    def head(self, request):
        bare = self.forks.get(request["headRepository"]["id"])
        return self.git("rev-parse", "-q", "--verify", f"refs/heads/{request['headRefName']}", bare=bare)

    def remark(self, login, body, **fields):
        """A review, or a comment for a thread."""
        return {
            "id": f"N_{next(self.ids)}",
            "author": actor(login),
            "body": body,
            "state": "SUBMITTED",
        } | fields

    def add_thread(self, number, *comments, path="a.txt", **fields):
        usual = {
            "id": f"T_{next(self.ids)}",
            "path": path,
            "line": 1,
            "isResolved": False,
            "isOutdated": False,
        }
        self.request(number)["threads"].append(usual | {"comments": list(comments)} | fields)

    def add_job(self, commit, name, conclusion, log=""):
        """The result of a job of GitHub Actions, in a run of its own. Returns that run."""
        id = next(self.ids)
        run = {"databaseId": id, "event": "pull_request", "workflow": {"name": "CI"}}
        job = {"__typename": "CheckRun", "name": name, "conclusion": conclusion, "databaseId": id}
        self.checks.setdefault(commit, []).append(job | {"checkSuite": {"workflowRun": run}})
        self.logs[id] = log
        self.runs[id] = {"status": "completed", "conclusion": conclusion.lower(), "run_attempt": 1}
        return self.runs[id]

    def squash(self, number, message):
        """It assumes that the branch is up to date, or that it only adds files."""
        request = self.request(number)
        head, target = self.head(request), f"refs/heads/{request['baseRefName']}"
        if fork := self.forks.get(request["headRepository"]["id"]):
            self.git("fetch", "-q", fork, request["headRefName"])
        self.git("read-tree", "-im", self.git("merge-base", target, head), target, head)
        commit = self.git("commit-tree", self.git("write-tree"), "-p", target, "-m", message)
        self.git("read-tree", "--empty")
        self.git("update-ref", target, commit)
        request |= {"state": "MERGED", "mergeCommit": {"oid": commit}}

    def _merge(self, body, number):
        """As for an admin's token, which no rule stops."""
        if body["sha"] != self.head(self.request(number)):
            return 409, {"message": "Head branch was modified. Review and try the merge again."}
        assert body["merge_method"] == "squash"
        self.squash(number, f"{body['commit_title']}\n\n{body['commit_message']}")
        return 200, {"merged": True}

    def _rerun(self, body, id):
        run = self.runs[int(id)]
        run |= {"status": "queued", "conclusion": None, "run_attempt": run["run_attempt"] + 1}
        return 201, {}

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
            return self._graphql(name, checked(body["query"]), body["variables"])

        reply = self.trouble[name].pop(0) if self.trouble.get(name) else usual()
        return reply(usual) if callable(reply) else reply

    def _graphql(self, operation, document, variables):
        if "owner" in variables and (name := f"{variables['owner']}/{variables['name']}") not in (
            PROJECT,
            *self.forks,
        ):
            return refusal(f"Could not resolve to a Repository with the name '{name}'.")
        if operation in self.operations:
            data = self.operations[operation](variables)
            return data if isinstance(data, tuple) else (200, {"data": data})
        root = {"repository": self._repository, "node": self._thread, "createPullRequest": self._open}
        result = graphql.execute_sync(schema(), document, root, variable_values=variables)
        for error in result.errors or ():
            if not isinstance(error.original_error, _Refused):
                raise error
            return refusal(error.message)
        return 200, {"data": result.data}

    def _repository(self, info, owner, name, **others):
        def requests(info, headRefName, after=None, **others):
            return page([self._node(x) for x in self.requests if x["headRefName"] == headRefName], after)

        def commit(info, oid):
            rollup = {"contexts": _connection(self.checks[oid])} if oid in self.checks else None
            return {"__typename": "Commit", "statusCheckRollup": rollup}

        return {
            "id": f"{owner}/{name}",
            "nameWithOwner": f"{owner}/{name}",
            "viewerPermission": self.permissions[OWNER].upper(),
            "squashMergeAllowed": True,
            "mergeCommitAllowed": True,
            "rebaseMergeAllowed": False,
            "label": lambda info, name: {"name": name} if name in self.labels else None,
            "pullRequest": lambda info, number: self._node(self.request(number)),
            "pullRequests": requests,
            "object": commit,
        }

    def _node(self, request):
        threads = [x | {"comments": _connection(x["comments"])} for x in request["threads"]]
        return request | {
            "headRefOid": lambda info: self.head(request),
            "reviews": _connection(request["reviews"]),
            "reviewThreads": _connection(threads),
        }

    def _thread(self, info, id):
        [found] = (x for request in self.requests for x in request["threads"] if x["id"] == id)
        return {"__typename": "PullRequestReviewThread", "comments": _connection(found["comments"])}

    def _open(self, info, input):
        title, body, source = input["title"], input["body"], input.get("headRepositoryId", PROJECT)
        owner, _, branch = input["headRefName"].rpartition(":")
        assert input["repositoryId"] == PROJECT and 0 < len(title) <= 256 and len(body) <= 65536
        assert source.startswith(f"{owner or OWNER}/")
        same = {"headRefName": branch, "headRepository": {"id": source}, "state": "OPEN"}
        if not self.head(same):
            raise _Refused("Head ref must be a branch")
        if any(same.items() <= x.items() for x in self.requests):
            raise _Refused(f"A pull request already exists for {branch}.")
        request = self.add_request(branch, source, baseRefName=input["baseRefName"], title=title, body=body)
        return {"pullRequest": self._node(request)}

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
