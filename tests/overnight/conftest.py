import contextlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest

from tests.overnight.scripts import output, started_here
from tests.support.repo import wait_until

CAPTURES = json.loads((Path(__file__).parents[1] / "agents/captures/claude-code.json").read_text())


@pytest.fixture(autouse=True)
def leave_nothing_running(home, monkeypatch):
    yield
    for process in started_here():
        with contextlib.suppress(psutil.Error):
            process.kill()


@pytest.fixture
def install(repo, monkeypatch):
    """Puts a shell script on PATH."""
    folder = repo.scratch / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def install(name, script):
        (folder / name).write_text(f"#!/bin/sh\nSCRATCH='{repo.scratch}'\n{script}\n")
        (folder / name).chmod(0o755)
        return folder / name

    return install


@pytest.fixture
def claude(repo, install):
    """Installs a `claude` that runs a script, in which `replay CASE` ends as the real one did."""
    for case, capture in CAPTURES.items():
        events = "".join(json.dumps(event) + "\n" for event in capture["events"])
        (repo.scratch / f"{case}.events").write_text(events)

    def script(work):
        repo.agent(f"{work}\nreplay success")
        install(
            "claude",
            """
            replay() { cat "$SCRATCH/$1.events"; [ "$1" = success ]; exit; }
            if [ "$1" = auth ]; then echo >> "$SCRATCH/asked"; cat "$SCRATCH/auth-status"; exit; fi
            echo "$*" >> "$SCRATCH/arguments"
            . "$SCRATCH/agent.sh"
            """,
        )

    return script


@pytest.fixture
def start(repo):
    """Starts a run in the background and, unless told otherwise, waits until a script hangs."""
    runners = []

    def start(*flags, until=(repo.scratch / "hanging").exists, **options):
        runners.append(runner := repo.start("run", *flags, **options))

        def has_got_there():
            has_ended = runner.poll() is not None
            is_there = until()
            assert is_there or not has_ended, output(repo)
            return is_there

        wait_until(has_got_there)
        return runner

    yield start
    for runner in runners:
        runner.kill()
        runner.wait()
    assert not runners or "Traceback" not in output(repo), output(repo)


@pytest.fixture
def status(repo, monkeypatch):
    """Asks for a status file, and returns a function that reads it."""
    path = repo.scratch / "status.json"
    monkeypatch.setenv("TG_STATUS_FILE", str(path))
    return lambda: json.loads(path.read_text()) if path.exists() else {"current_phase": None}


@pytest.fixture
def notices(repo, monkeypatch):
    """Sets a notify command, and returns a function that gives its variables at each call."""
    path = repo.scratch / "notices"
    path.touch()
    monkeypatch.setenv("TG_NOTIFY_COMMAND", f"echo \"$(env | grep ^GRIND_; echo ---)\" >> '{path}'")
    return lambda: [
        dict(line.removeprefix("GRIND_").split("=", 1) for line in call.splitlines())
        for call in path.read_text().split("---\n")[:-1]
    ]


class _Probed(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        if self.server.is_up:
            self.send_response(302)
            self.send_header("location", "/elsewhere")
            self.end_headers()
        else:
            self.wfile.write(b"not HTTP\r\n")

    def log_message(self, *arguments):
        pass


@pytest.fixture
def network(monkeypatch):
    """What TG_NET_CHECK_URL names. It is down until `is_up` is set."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Probed) as server:
        server.paths, server.is_up = [], False
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("TG_NET_CHECK_URL", f"http://127.0.0.1:{server.server_port}/check")
        monkeypatch.setenv("TG_NET_WAIT", "0.1")
        monkeypatch.setenv("TG_NET_RETRY_DELAY", "0")
        yield server
        server.shutdown()
