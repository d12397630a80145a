"""Each real CLI takes the reasoning level, and continues its conversation in a person's worktree."""

import json
import os
import re
import subprocess

import pytest

from gitstate.agents.conversations import resume_command
from gitstate.agents.session import find_backend, run_session
from gitstate.sandbox.process import Stop
from tests.support.clients import CLIENTS
from tests.support.model_server import ModelServer

# Turns the interactive command into one that takes a prompt and exits.
HEADLESS = {
    "claude-code": ("$", " -p more"),
    "codex": (r'resume (--cd "\$PWD") (.*)', r"exec \1 resume \2 more"),
    "opencode": ("(--session .*)", r"run \1 more"),
    "pi": ("$", " -p more"),
    "gemini": ("$", " --skip-trust -p more"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CLIENTS)
def test_effort_reaches_the_model_and_a_person_can_go_on(name, make_request, home, tmp_path):
    script = "git init mine && git -C mine commit --allow-empty -m start && git clone mine slot"
    subprocess.run(script, shell=True, cwd=tmp_path, check=True, capture_output=True)
    with ModelServer([{"text": "The fence is mended."}]) as server:
        env = {**os.environ, **CLIENTS[name].environment(server, home)}
        settings = home / CLIENTS[name].settings
        settings.write_text(settings.read_text().replace('"cost"', '"reasoning": true, "cost"'))
        backend = find_backend(name, "", env["PATH"])
        request = make_request(cwd=tmp_path / "slot", env=env, effort="low")
        assert run_session(backend, request, Stop()).failure is None
        assert ('effort": "low"' in json.dumps(server.requests)) == backend.takes_effort

        held = len(server.requests)
        command = re.sub(*HEADLESS[name], resume_command(request.transcript, env, tmp_path))
        options = {"cwd": tmp_path / "mine", "env": env, "stdin": subprocess.DEVNULL, "timeout": 120}
        subprocess.run(command, shell=True, check=True, capture_output=True, **options)
        continued = json.dumps(server.requests[held:])
    assert "The fence is mended." in continued and str(tmp_path / "mine") in continued
