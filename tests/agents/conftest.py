import json
import os

import pytest

from gitstate.agents.backend import Request
from gitstate.agents.session import CLIS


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
