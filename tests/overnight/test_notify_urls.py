"""Notices through Apprise, and the secrecy of their URLs."""

import json
import socket
import subprocess
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import urlopen

import pytest

from gitstate import settings
from tests.support.repo import WRITE_A_FILE, queue, wait_until
from tests.support.tools import from_conda

KEY = "ghp_" + "a1" * 18
QUESTION = f"Which <database>? $(touch injected) {KEY}\n" + "Or is it one of thèse? " * 170 + "The end."


def asking(repo):
    """The work of an agent that has a question about task a, and a concern about any other."""
    (repo.scratch / "question").write_text(json.dumps({"blocked": QUESTION}))
    done = f"""{WRITE_A_FILE}; echo '{{"concerns": ["It is slow."]}}'"""
    return f'if [ $GRIND_TASK = a ]; then cat "$SCRATCH/question"; else {done}; fi'


class Receiver(BaseHTTPRequestHandler):
    """Keeps what Apprise's json:// posts. It never answers a first post to /hang, and refuses /busy's."""

    def do_POST(self):
        post = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.setdefault(self.path, []).append(post)
        if self.path == "/hang" and len(self.server.posts["/hang"]) == 1:
            self.server.is_over.wait()
        with suppress(OSError):
            is_busy = self.path == "/busy" and len(self.server.posts["/busy"]) == 1
            self.send_response(500 if self.path == "/broken" or is_busy else 200)
            self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.posts, server.is_over = {}, threading.Event()
        server.url = f"json://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.is_over.set()
        server.shutdown()


def test_both_notices_are_sent_whole_and_the_urls_stay_secret(repo, home, receiver, notices, monkeypatch):
    repo.commit({"TASKS.md": queue("a", "b")})
    repo.git("config", "--global", "grind.notifyUrl", f"{receiver.url}/s3cret,a:b")
    repo.git("config", "--add", "grind.notifyUrl", f"{receiver.url}/broken?+key=s3cret")
    repo.git("config", "--add", "grind.notifyUrl", f"{receiver.url}/busy")
    monkeypatch.setenv("DVB_BOARD_URL", "https://board.example/?token=s3cret")
    monkeypatch.setenv("TG_STATUS_FILE", str(repo.scratch / "status"))
    monkeypatch.delenv("TG_ALLOW_WRITE")
    look = '{ env; git config -l; cat ~/.gitconfig "$CHECKOUT/.git/config"; } >> "$SCRATCH/seen"'

    done = repo.grind(
        "run", "--no-review", "--allow-write", repo.scratch, *repo.agent(f"{look}; {asking(repo)}")
    )

    [(needed, ended)] = (posts for path, posts in receiver.posts.items() if "s3cret" in path)
    question, link = QUESTION.replace(KEY, "[redacted]"), "https://board.example/?task=a"
    assert needed["title"] == "repo: a needs you"
    assert needed["message"].replace("\r", "") == f"Do a\n\n{question}\n\n{link}"
    assert all(x in ended["message"] for x in ("1 landed", "b: Do b", "b: It is slow.", "cost unknown"))
    first, last = notices()
    assert (first["REPOSITORY"], first["TASK"], first["LINK"]) == ("repo", "a", link)
    assert (last["LANDED_TASKS"], last["CONCERNS"]) == ("b: Do b", "b: It is slow.")
    assert "--notify-url number 2 (json://[redacted]) failed" in done.stderr
    assert receiver.posts["/busy"] == [needed, needed, ended] and "number 3" not in done.stderr
    files = (*repo.scratch.iterdir(), *home.glob(".local/state/**/*.log"))
    texts = [path.read_text() for path in files if path.name != "notices"]
    assert "GRIND_ROLE" in (repo.scratch / "seen").read_text()
    assert "s3cret" not in "".join((*texts, done.stdout, done.stderr, repo.grind("config", "--json").stdout))


@pytest.mark.slow
def test_a_service_that_hangs_holds_up_no_task_and_still_gets_the_last_notice(repo, receiver):
    repo.commit({"TASKS.md": queue("a", "b")})

    flags = "--no-review", "--notify-url", f"{receiver.url}/hang?rto=600", *repo.agent(asking(repo))
    with repo.start("run", *flags) as runner:
        wait_until(lambda: len(receiver.posts.get("/hang", ())) == 2)
        assert repo.landed() == ["b"]
        receiver.is_over.set()

    assert runner.returncode == 0


@pytest.mark.slow
def test_a_need_that_has_not_changed_is_told_once_by_all_runs_and_clones(repo, tmp_path, receiver):
    repo.commit({"TASKS.md": queue("a"), "broken": ""})
    repo.git("clone", "-q", "--bare", ".", tmp_path / "remote.git")
    other = repo.clone(tmp_path / "other")
    other.git("remote", "remove", "origin")
    for clone in repo, other:
        clone.git("remote", "add", "origin", tmp_path / "remote.git")
        clone.grind("init", "--remote", "origin", "--no-hooks")

    flags = "--land=push", "--verify-command=test ! -e broken", f"--notify-url={receiver.url}/x"
    for clone in repo, repo, other:
        summary = clone.run(*flags, code=None)
        assert "/x" not in summary["next"] and summary["waiting"]

    subjects = [post["title"] for post in receiver.posts["/x"]]
    assert [subject for subject in subjects if "needs you" in subject] == ["repo: a needs you"]
    assert len(subjects) == 4
    assert [row["kind"] for row in other.json("get", "a")["task"]["history"]].count("claimed") >= 3


@pytest.mark.slow
def test_a_real_ntfy_receives_both_kinds_of_notice(repo, tmp_path):
    repo.commit({"TASKS.md": queue("a", "b")})
    with closing(socket.create_server(("127.0.0.1", 0))) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def messages():
        with suppress(OSError), urlopen(f"http://{address}/nightly/json?poll=1") as reply:
            return [[json.loads(line) for line in reply]]

    with subprocess.Popen([from_conda("ntfy=2.21.0") / "ntfy", "serve", "--listen-http", address]) as server:
        try:
            wait_until(messages)
            flags = f"--notify-url=ntfy://{address}/nightly", "--board-url=http://board.example"
            repo.run(*flags, work=asking(repo))
            [[*needed, ended]] = messages()
        finally:
            server.terminate()

    whole = "".join(part["message"] for part in needed)
    assert all(part["title"].startswith("repo: a needs you") for part in needed)
    assert "".join(QUESTION.replace(KEY, "[redacted]").split()) in "".join(whole.split())
    assert whole.endswith("http://board.example/?task=a")
    assert ended["title"] == "repo: the run ended" and "b: It is slow." in ended["message"]


@pytest.mark.parametrize("url", ["nothing://s3cret", "s3cret"])
def test_a_url_that_cannot_be_used_is_refused_without_being_shown(repo, url):
    done = repo.grind("run", *repo.agent(), "--notify-url", url, code=None)

    assert done.returncode and "--notify-url" in done.stderr and "s3cret" not in done.stderr


def test_urls_are_separated_by_spaces_alone_and_a_board_url_loses_its_token():
    first, second = "mailto://u:p@host?to=a@b.c,d@e.f&from=Night Run", "ntfy://h/t?click=https://x,y://z"

    assert settings.urls(f" {first}, {second}\n{first}") == (first, second)
    assert settings.url("https://me:pass@host:1/grind?token=t#t") == "https://host:1/grind/"
