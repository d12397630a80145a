"""From an issue to a merged pull request on a real Gitea, with two machines and a kill at each step."""

import os
import re
import socketserver
from http.server import BaseHTTPRequestHandler

import httpx
import pytest

from tests.support.repo import wait_until
from tests.support.serving import Scripted

pytestmark = pytest.mark.slow

WORK = """
[ -z "$HANG" ] || exec sleep 30
case $GRIND_ROLE in
implement) [ $GRIND_TASK = issue-1 ] && echo done > a.txt || cp a.txt b.txt ;;
fix) grep -q 'Say please' "$SCRATCH/$GRIND_TASK.fix.prompt" && echo please >> a.txt || echo green >> a.txt ;;
esac
"""


class Relay(Scripted, socketserver.ThreadingTCPServer):
    """Passes calls on to Gitea. Once Gitea has answered a chosen call, it kills the run instead."""

    daemon_threads = True

    def __init__(self, gitea):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.client = httpx.Client(base_url=gitea.url, trust_env=False, timeout=60)
        self.is_fatal, self.runner = lambda call: False, None

    def server_close(self):
        super().server_close()
        self.client.close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        relay, content = self.server, self.rfile.read(int(self.headers["content-length"] or 0))
        headers = {
            name: self.headers[name] for name in ("authorization", "content-type") if self.headers[name]
        }
        answer = relay.client.request(self.command, self.path, content=content, headers=headers)
        if relay.is_fatal(f"{self.command} {self.path}"):
            relay.runner.kill()
            return
        self.send_response(answer.status_code)
        for name in {"content-type", "link"} & set(answer.headers):
            self.send_header(name, answer.headers[name])
        self.end_headers()
        self.wfile.write(answer.content)

    do_POST = do_PATCH = do_DELETE = do_GET


def test_an_issue_is_fixed_reworked_and_merged_once_and_its_dependant_follows(repo, on_gitea, tmp_path):
    host, issues = on_gitea, f"{on_gitea.path}/issues"
    host.push("main", {"TASKS.md": "# Tasks\n"})
    repo.git("pull", "-q", "origin", "main")
    label = host.owner.post(f"{host.path}/labels", name="grind", color="#ededed")["id"]
    host.owner.post(issues, title="Add a", labels=[label])
    host.owner.post(issues, title="Copy it", body="Blocked by #1", labels=[label])
    host.people["stranger"].post(issues, title="FOREIGN", labels=[label])
    other = host.new_clone(tmp_path / "other")
    for machine in repo, other:  # They have one user, and so one key.
        machine.grind("init", "--remote", "origin", "--no-hooks")
    flags = "run", "--issue-label=grind", "--no-review", "--auto-merge", "--stack=0", *repo.agent(WORK)

    with Relay(host.owner.gitea) as relay:
        environ = os.environ | {"TG_FORGE_URL": relay.url}

        def killed_after(machine, call):
            relay.is_fatal = lambda made: re.fullmatch(call, made)
            relay.runner = machine.start(*flags, env=environ)
            assert relay.runner.wait(120) == -9, (machine.scratch / "output").read_text()
            relay.is_fatal = lambda made: False

        def run_both():
            for runner in [machine.start(*flags, env=environ) for machine in (repo, other)]:
                assert runner.wait(120) == 0, [(x.scratch / "output").read_text() for x in (repo, other)]

        killed_after(repo, "POST .*/pulls")
        run_both()
        [request] = host.requests()
        number, branch = request["number"], request["branch"]
        assert "Closes #1." in request["body"]

        host.report(host.tip(branch), "failure", description="It is not green.")
        host.say("stranger", number, "/grind FOREIGN")
        killed_after(other, f"PATCH .*/issues/{number}")  # The fix is pushed, and the body written.
        assert "It is not green." in repo.prompt("issue-1", "fix")
        other.grind(*flags, env=environ)

        host.report(host.tip(branch), "success")
        host.review("colleague", number, "CHANGES_REQUESTED", "Nearly.", ["Say please."])
        with other.start(*flags, "--heartbeat=1", env=environ | {"HANG": "1"}) as dying:
            wait_until(lambda: len(repo.sessions()) == 3)
            dying.kill()  # Its lease has to expire, and the other machine takes the rework over.
        killed_after(repo, f"POST .*/issues/{number}/comments")
        run_both()
        assert (len(host.comments(number)), host.requests()[0]["state"]) == (2, "open")

        host.report(host.tip(branch), "success")
        host.review("colleague", number, "APPROVED")
        killed_after(other, "POST .*/merge")
        run_both()

    assert [request["state"] for request in host.requests()] == ["merged", "open"]
    assert repo.sessions() == ["issue-1 implement", *["issue-1 fix"] * 3, "issue-2 implement"]
    assert host.show(host.requests()[1]["branch"], "b.txt") == "done\ngreen\nplease"
    assert (host.owner.get(f"{issues}/1")["state"], other.state("issue-1")) == ("closed", "completed")
    assert "FOREIGN" not in repo.prompt("issue-1", "fix") and len(host.comments(number)) == 2
