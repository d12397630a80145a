"""OpenCode and Gemini CLI as ACP agents, against the scripted model."""

import json
import os

import pytest

from gitstate.agents.backend import Failure
from gitstate.agents.opencode import OpenCode
from gitstate.agents.session import find_backend, run_session
from gitstate.sandbox.process import Stop
from tests.support.clients import CLIENTS
from tests.support.model_server import ModelServer, tool_calls_in
from tests.support.repo import queue

pytestmark = pytest.mark.slow

COMMANDS = {"opencode": "opencode acp", "gemini": "gemini --acp"}
MENTION = "Keep +@README.md and me@example.com as they are."
MODELS = {"opencode": "scripted/model", "gemini": "gemini-3.1-pro-preview"}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_task_is_worked_and_reviewed_in_the_sandbox(name, repo, home):
    repo.commit({"TASKS.md": queue("a") + f"  - **Details**: {MENTION}\n"})
    client, verdict = CLIENTS[name], {"text": json.dumps({"verdict": "approve", "summary": "Fine."})}
    work = [
        client.write_step("a.txt"),
        client.shell_step(f"echo $(cat a.txt) > $GRIND_ROLE.txt; touch {home}/out"),
        {"text": "Ok."},
    ]

    def script(body):
        if not (diffs := list(home.glob(".local/state/*/repos/*/**/*change*.diff"))):
            return work[tool_calls_in(body)]
        return [client.read_step(diffs[0]), client.write_step("c.txt"), verdict][tool_calls_in(body)]

    with ModelServer(script) as server:
        env = os.environ | client.environment(server, home) | {"GITHUB_SHA": "0" * 40}
        flags = "--backend", "acp", "--agent-command", COMMANDS[name], "--model", MODELS[name]
        summary = repo.json("run", *flags, env=env)

    assert repo.landed() == ["a"] and summary["sessions"] == 2
    assert repo.git("ls-files", "*.txt").split() == ["a.txt", "implement.txt"] and not (home / "out").exists()
    assert any(MENTION in json.dumps(body) for body in server.requests[:2])
    before, after = (json.dumps(server.requests[at]).count("+written") for at in (-3, -1))
    assert after > before, "the reviewer could not read the diff's file"
    assert summary["usage"]["output_tokens"] and bool(summary["usage"]["cost_usd"]) == (name == "opencode")
    assert MODELS[name] in repo.git("log", "-1", "--notes=grind")


@pytest.fixture
def converse(make_request, home):
    def run(name, script):
        with ModelServer(script) as server:
            env = os.environ | CLIENTS[name].environment(server, home)
            request = make_request(env=env)
            backend = find_backend("acp", COMMANDS[name], env["PATH"])
            return run_session(backend, request, Stop(), grace=30), request.transcript.read_text()

    return run


def test_a_bad_key_is_a_failed_login(converse):
    outcome, _ = converse("gemini", [{"error": "auth"}])

    assert outcome.failure == Failure.login


def test_a_denied_write_is_reported_and_a_sleep_through_a_limit_is_cancelled(converse, monkeypatch):
    monkeypatch.setattr(type(OpenCode("").reader()), "retry_seconds", 0.1)
    monkeypatch.setenv("OPENCODE_PERMISSION", json.dumps({"edit": {"*": "allow", "*.npmrc": "deny"}}))

    outcome, transcript = converse("opencode", [CLIENTS["opencode"].write_step(".npmrc"), {"error": "usage"}])

    assert (outcome.failure, outcome.exit_code, outcome.refused_writes) == (
        Failure.usage_limit,
        0,
        (".npmrc",),
    )
    assert '"stopReason"' in transcript
