import json
import os
import subprocess

import pytest

from gitstate.agents.backend import Request
from gitstate.agents.session import CLIS, find_backend, run_session
from gitstate.sandbox.process import Stop
from tests.support.clients import CLIENTS
from tests.support.model_server import ModelServer


@pytest.fixture
def make_request(tmp_path):
    def make(**changes):
        defaults = {
            "role": "implement",
            "prompt": "Do the task.",
            "cwd": tmp_path,
            "env": dict(os.environ),
            "transcript": tmp_path / "transcript",
            "timeout": 120,
        }
        return Request(**defaults | changes)

    return make


@pytest.fixture
def fake_cli(tmp_path):
    """The real adapter on a shell script that prints these events and then runs `then`."""

    def make(name, events, then="exit 0"):
        (tmp_path / "events").write_text("".join(json.dumps(event) + "\n" for event in events))
        script = tmp_path / "cli"
        script.write_text(f"#!/bin/sh\ncat events\n{then}\n")
        script.chmod(0o755)
        return CLIS[name](str(script))

    return make


@pytest.fixture
def worktree(tmp_path):
    script = "git init main && cd main && git commit --allow-empty -m start && git worktree add ../slot"
    subprocess.run(script, shell=True, cwd=tmp_path, check=True, capture_output=True)
    return tmp_path / "slot"


@pytest.fixture
def converse(make_request, worktree, home):
    def run(name, script, **changes):
        with ModelServer(script) as server:
            env = {**os.environ, **CLIENTS[name].environment(server, home)}
            request = make_request(cwd=worktree, env=env, **changes)
            return run_session(find_backend(name, "", env["PATH"]), request, Stop()), server.requests

    return run
