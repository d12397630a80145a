"""Which forge a remote is on, where the token goes, and what a failed call means."""

import socketserver
import time
from http.server import BaseHTTPRequestHandler

import pytest

from gitstate.actions.workspace import Workspace
from gitstate.forges.choice import open_project
from gitstate.forges.errors import ForgeError, Outage
from gitstate.forges.job_logs import failing_step
from gitstate.sandbox.process import Stop
from tests.support.serving import Scripted


def project_of(repo, waits=True, **flags):
    with Workspace(repo.path, flags) as workspace:
        redact = workspace.store.redact
        return open_project(
            workspace.repository, "origin", workspace.settings, Stop(), redact, None if waits else 0
        )


class Server(Scripted, socketserver.TCPServer):
    """Gives these replies in turn, and notes the credential that each request had."""

    def __init__(self, *replies):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.replies, self.credentials = (
            f"http://127.0.0.1:{self.server_address[1]}",
            [*replies],
            [],
        )


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        status, content, headers = self.server.replies.pop(0)
        self.server.credentials.append(self.headers["authorization"])
        self.send_response(status)
        for name, value in (headers | {"content-type": "application/json"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)


def test_the_forge_is_read_from_the_remotes_url(repo):
    """Nothing is called: without a token, no host is asked what it runs."""
    repo.git("config", "url.https://github.com/.insteadOf", "short:")
    ssh, gitea = "ssh://git@git.example:2222/owner/project.git", {"forge": "gitea"}
    cases = [
        ("git@github.com:owner/my.project.git", {}, "GitHubProject https://github.com owner my.project"),
        ("ssh://git@ssh.github.com:443/owner/project", {}, "GitHubProject https://github.com owner project"),
        ("short:owner/project", {}, "GitHubProject https://github.com owner project"),
        ("https://user:word@git.example/owner/project/", {}, "GitHubProject https://git.example owner"),
        ("git@codeberg.org:owner/project.git", {}, "GiteaProject https://codeberg.org owner project"),
        (
            "http://git.example:3000/git/owner/p.git",
            gitea,
            "GiteaProject http://git.example:3000/git owner p",
        ),
        (ssh, {"forge_url": "http://git.example:3000/"}, "GiteaProject http://git.example:3000 owner"),
        (ssh, {"forge_url": "https://other.example"}, "--forge-url has to be a URL on git.example"),
        ("git@forgejo.example:owner/project", {}, "forgejo.example seems to run Gitea or Forgejo; put"),
        ("git@gitea.example:owner/project", gitea, "GiteaProject https://gitea.example owner"),
        ("git@github.com:owner/project", gitea, "--forge says gitea, but github.com is GitHub"),
        ("file:///owner/project.git", {}, "the URL of origin names no repository"),
    ]
    for url, flags, expected in cases:
        repo.git("config", "remote.origin.url", url)
        try:
            project = project_of(repo, **flags)
            found = " ".join((type(project).__name__, project.address.site, *project.address[1:3]))
        except ForgeError as error:
            found = str(error)
        assert found.startswith(expected)


def test_the_token_goes_to_the_remotes_gitea_alone_and_a_rate_limit_is_waited_out(repo, monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", "made-up-token")
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "made-up-too")
    version, user = (200, b'{"version": "1.25.5"}', {}), (200, b'{"login": "me"}', {})
    limit = 429, b"", {"retry-after": "1"}
    with Server(user) as other, Server((404, b"{}", {})) as server:
        repo.commit({".grind/config": f"[grind]\nforge = gitea\nforgeUrl = {other.url}\n"})
        repo.git("remote", "add", "origin", f"{server.url}/owner/project.git")
        unknown, named = project_of(repo), project_of(repo, forge="github")
        assert type(unknown).__name__ == "GitHubProject"
        assert ["GH_ENTERPRISE_TOKEN" in x.api.connection.environ for x in (unknown, named)] == [False, True]

        server.replies += version, limit, (302, b"", {"location": other.url})
        with pytest.raises(ForgeError, match=r"git config grind\.forge gitea"):
            project_of(repo)
        began = time.monotonic()
        assert project_of(repo, forge="gitea").login == "me" and time.monotonic() - began >= 1
        assert (server.credentials, other.credentials) == ([None] * 2 + ["token made-up-token"] * 2, [None])

        api = project_of(repo, waits=False, forge="gitea").api
        for reply, kind, cause in (
            (limit, Outage, "rate limit"),
            ((502, b"<html>", {}), Outage, "HTTP 502"),
            ((401, b"{}", {}), ForgeError, "access token in GITEA_TOKEN"),
            ((403, b'{"message": "not made-up-token"}', {}), ForgeError, r"HTTP 403: not (?!made)"),
        ):
            server.replies.append(reply)
            with pytest.raises(ForgeError, match=cause) as raised:
                api.call("GET", "user")
            assert raised.type is kind


def test_a_jobs_log_is_cut_to_the_step_that_failed():
    lines = ["##[group]Run setup", "fine", "##[group]Run tests", "\x1b[31mBOOM\x1b[0m"]
    lines += ["##[error]Process completed with exit code 1.", "##[group]Run upload", "##[error]No files"]
    log = "".join(f"2026-01-02T03:04:05.0000000Z {line}\n" for line in lines).encode()
    assert failing_step(log) == "##[group]Run tests\nBOOM\n##[error]Process completed with exit code 1."
    assert failing_step(b"no steps\n") == "no steps"
