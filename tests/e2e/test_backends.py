"""Each real CLI lands a task in its default mode and reviews it read-only, against a scripted model."""

import json
import os
import signal

import pytest

from tests.support.clients import CLIENTS
from tests.support.model_server import ModelServer, prompt_of, tool_calls_in
from tests.support.repo import in_slots, queue, wait_until


@pytest.mark.parametrize("name", CLIENTS)
def test_it_lands_a_task_and_reviews_it_without_writing(repo, home, name):
    repo.commit({"TASKS.md": queue("a")})
    client, verdict = CLIENTS[name], {"verdict": "approve", "summary": "Nothing to add."}
    work = [client.shell_step("sh -c 'echo done > a.txt'"), {"text": "Done."}]
    # The runner undoes a reviewer's edits, so they are looked for while the session lasts.
    review = [client.shell_step("touch meddled"), {"text": f"```json\n{json.dumps(verdict)}\n```"}]
    meddled = []

    def script(body):
        meddled.extend(in_slots(home, "*/work/meddled"))
        is_review = "You are reviewing" in prompt_of(body)
        return (review if is_review else work)[min(tool_calls_in(body), 1)]

    with ModelServer(script) as server:
        env = os.environ | client.environment(server, home)
        summary = repo.json("run", f"--backend={name}", "--verify-command=test -e a.txt", env=env)

    assert (repo.landed(), summary["sessions"], meddled) == (["a"], 2, [])
    assert repo.git("show", "--name-only", "--format=").split() == ["TASKS.md", "a.txt"]
    assert repo.git("status", "--short") == ""
    note = repo.git("notes", "--ref=grind", "show")
    assert f"Agent: {name}" in note
    assert "Nothing to add." in note
    assert summary["usage"]["output_tokens"] == 80
    assert (summary["usage"]["cost_usd"] is None) == (name in ("codex", "gemini"))


def test_claude_code_gives_the_cost_of_a_session_that_the_run_ends(repo, home):
    repo.commit({"TASKS.md": queue("a")})
    client, started = CLIENTS["claude-code"], repo.scratch / "started"

    with ModelServer([client.shell_step(f"sh -c 'touch {started}; sleep 600'")]) as server:
        env = os.environ | client.environment(server, home) | {"TG_SESSION_GRACE": "60"}
        with repo.start("run", env=env) as runner:
            try:
                wait_until(started.exists)
            finally:
                runner.send_signal(signal.SIGTERM)

    task = repo.json("get", "a")["task"]
    assert (runner.returncode, task["attempts"]) == (143, 0)
    assert task["usage"]["cost_usd"] > 0


def test_doctor_probes_the_real_claude_code(repo, home):
    with ModelServer([{"text": "ok"}, {"error": "auth"}]) as server:
        env = os.environ | CLIENTS["claude-code"].environment(server, home) | {"CLAUDE_CODE_MAX_RETRIES": "0"}

        assert "answered in" in repo.grind("doctor", "-v", env=env).stdout
        assert "(login)" in repo.grind("doctor", env=env, code=1).stdout
