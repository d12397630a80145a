"""Real CLIs against a scripted model: their logins, and how their sessions end."""

import json
import os
import shutil
import signal

import pytest

from tests.support.clients import CLIENTS, KEY, write
from tests.support.model_server import ModelServer, tool_calls_in
from tests.support.repo import queue, wait_until
from tests.support.tools import from_conda, from_npm

MECHANISMS = ["bubblewrap", "landlock"]
DONE = {"text": "Done."}


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_claude_code_gives_the_cost_of_a_session_that_the_run_ends(repo, home, mechanism):
    repo.commit({"TASKS.md": queue("a")})
    client, started = CLIENTS["claude-code"], repo.scratch / "started"

    with ModelServer([client.shell_step(f"sh -c 'touch {started}; sleep 600'")]) as server:
        env = os.environ | client.environment(server, home) | {"TG_SESSION_GRACE": "60"}
        with repo.start("run", f"--sandbox={mechanism}", env=env) as runner:
            try:
                wait_until(started.exists)
            finally:
                runner.send_signal(signal.SIGTERM)

    task = repo.json("get", "a")["task"]
    assert (runner.returncode, task["attempts"]) == (143, 0)
    assert task["usage"]["cost_usd"] > 0


def test_doctor_probes_the_real_claude_code_inside_the_sandbox(repo, home, monkeypatch):
    with ModelServer([{"text": "ok"}, {"error": "auth"}]) as server:
        env = os.environ | CLIENTS["claude-code"].environment(server, home) | {"CLAUDE_CODE_MAX_RETRIES": "0"}
        helper = f"env > '{repo.scratch}/seen'; touch ~/outside; echo {KEY}"
        write(home / ".claude/settings.json", {"apiKeyHelper": helper})
        env["GATEWAY_TOKEN"] = env.pop("ANTHROPIC_API_KEY")

        assert "answered in" in repo.grind("doctor", "-v", env=env).stdout
        said = " ".join(repo.grind("doctor", env=env, code=1).stdout.split())

    assert "(login)" in said and "--allow-env GATEWAY_TOKEN" in said
    assert ("GATEWAY_TOKEN" in (repo.scratch / "seen").read_text(), (home / "outside").exists()) == (
        False,
        False,
    )


def log_out(name, home, env):
    """Returns the flags of a run that needs the login."""
    for variable in "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "SCRIPTED_API_KEY":
        env.pop(variable, None)
    write(home / ".codex/config.toml", "check_for_update_on_startup = false\nanalytics.enabled = false\n")
    shutil.rmtree(home / ".pi", ignore_errors=True)
    return ["--model=anthropic/any"] if name == "opencode" else []


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name == "claude-code" else pytest.mark.slow) for name in CLIENTS]
)
def test_a_logged_out_cli_stops_a_run_before_it_detaches_unless_it_is_a_fallback(repo, home, name):
    repo.commit({"TASKS.md": queue("a")})
    with ModelServer([]) as server:
        env = os.environ | CLIENTS[name].environment(server, home) | {"GATEWAY_TOKEN": KEY}
        flags = log_out(name, home, env)

        refusal = repo.grind("run", "--detach", f"--backend={name}", *flags, env=env, code=1).stderr
        fallback = f"--fallback={name}:anthropic/any"
        warning = repo.grind("run", *repo.agent(), fallback, env=env).stderr

    assert (repo.landed(), server.requests) == (["a"], [])
    for said in refusal, warning:
        assert "cannot work (login)" in said and "--allow-env GATEWAY_TOKEN" in said and KEY not in said


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_claude_code_goes_on_while_another_one_replaces_its_state_file(repo, home, mechanism):
    repo.commit({"TASKS.md": queue("a")})
    client, state = CLIENTS["claude-code"], home / ".claude.json"
    write(state, {"numStartups": 1})

    def script(body):
        write(home / "new", {"numStartups": 2})
        (home / "new").replace(state)
        return DONE if tool_calls_in(body) > 1 else client.shell_step("sh -c 'echo done > a.txt'")

    with ModelServer(script) as server:
        env = os.environ | client.environment(server, home)
        shutil.rmtree(home / ".claude")  # As on a first run.
        repo.grind("run", "--no-review", f"--sandbox={mechanism}", env=env)

    assert (repo.landed(), json.loads(state.read_text())) == (["a"], {"numStartups": 2})


@pytest.mark.slow
@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_claude_code_runs_commands_although_its_own_sandbox_is_switched_on(repo, home, mechanism):
    repo.commit({"TASKS.md": queue("a")})
    client = CLIENTS["claude-code"]

    with ModelServer([client.shell_step("sh -c 'echo done > a.txt'"), DONE]) as server:
        env = os.environ | client.environment(server, home)
        env["PATH"] += f":{from_conda('socat=1.8.1.3')}"
        write(home / client.settings, {"sandbox": {"enabled": True, "allowUnsandboxedCommands": False}})
        repo.grind("run", "--no-review", f"--sandbox={mechanism}", env=env)

    assert (repo.landed(), repo.git("ls-files").split()) == (["a"], ["README.md", "TASKS.md", "a.txt"])


def test_codex_commits_inside_its_own_sandbox_when_ours_is_off(repo, home):
    repo.commit({"TASKS.md": queue("a")})
    work = "echo done > a.txt; touch ~/outside; git add a.txt; git commit -qm A; git log --format=made:%s"

    with ModelServer([CLIENTS["codex"].shell_step(work), DONE]) as server:
        repo.grind(
            "run", "--no-review", "--sandbox=off", env=os.environ | CLIENTS["codex"].environment(server, home)
        )

    assert "made:A" in json.dumps(server.requests[-1])
    assert (repo.landed(), (home / "outside").exists()) == (["a"], False)


@pytest.mark.slow
def test_a_session_writes_a_new_snapshot_and_the_check_only_compares_it(repo):
    repo.commit({"TASKS.md": queue("a"), ".gitignore": "node_modules\n"})
    vitest = f"{from_npm('vitest@3.2.4')}/vitest --globals"
    work = f"echo 'test(\"one\", () => expect(1).toMatchSnapshot())' > a.test.js; {vitest} >&2"

    repo.run(f'--verify-command=test "$CI" && {vitest} --passWithNoTests', work=work)

    assert repo.landed() == ["a"] and "one 1" in repo.read("__snapshots__/a.test.js.snap")
