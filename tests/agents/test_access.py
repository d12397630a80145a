"""What each CLI's sessions get in the sandbox, and how they are watched there. Every key is made up."""

import os
import signal

import psutil
import pytest

from gitstate.agents.backend import Failure
from gitstate.agents.command import Command
from gitstate.agents.session import CLIS, run_session
from gitstate.sandbox.mechanisms import choose
from gitstate.sandbox.policy import Confinement, Policy, is_within
from gitstate.sandbox.process import Stop
from tests.support.clients import write
from tests.support.repo import WRITE_A_FILE, queue, wait_until

MECHANISMS = ["bubblewrap", "landlock"]
AWS = "AWS_SECRET_ACCESS_KEY .aws/credentials"
GOOGLE = ".config/gcloud/application_default_credentials.json"
AZURE = "AZURE_CLIENT_SECRET .azure/token"
# What a session gets only for a reason: variables, and files under HOME.
GUARDED = f"{AWS} {GOOGLE} {AZURE} .config/gcloud/credentials.db MY_KEY GH_TOKEN".split()
BEDROCK = {"CLAUDE_CODE_USE_BEDROCK": "1"}
OPENCODE = '{// The usual one\n"model": "amazon-bedrock/any", "mcp": {"url": "http://a/{env:MY_KEY}"},}'
CODEX = 'model_providers.a.env_key = "MY_KEY"\nshell_environment_policy.exclude = ["GH_TOKEN"]'


@pytest.mark.parametrize(
    ("name", "model", "variables", "files", "granted"),
    [
        *((name, "", {}, {}, "") for name in CLIS),
        ("claude-code", "", BEDROCK, {}, AWS),
        ("claude-code", "", BEDROCK | {"AWS_BEARER_TOKEN_BEDROCK": "x"}, {}, ""),
        ("claude-code", "", {"CLAUDE_CODE_USE_BEDROCK": "0"}, {}, ""),
        ("claude-code", "", {}, {".claude/settings.json": {"env": {"CLAUDE_CODE_USE_VERTEX": 1}}}, GOOGLE),
        ("claude-code", "", {"CLAUDE_CODE_USE_FOUNDRY": "1"}, {}, AZURE),
        ("claude-code", "", {}, {".claude/settings.json": {"apiKeyHelper": "echo $MY_KEY"}}, "MY_KEY"),
        ("codex", "", {}, {".codex/config.toml": CODEX}, "MY_KEY"),
        ("codex", "", {}, {".codex/config.toml": 'model_provider = "amazon-bedrock"'}, AWS),
        ("gemini", "", {"GOOGLE_GENAI_USE_VERTEXAI": "true"}, {}, GOOGLE),
        ("opencode", "", {}, {".config/opencode/opencode.jsonc": OPENCODE}, f"{AWS} MY_KEY"),
        ("opencode", "google-vertex/any", {}, {}, GOOGLE),
        ("pi", "amazon-bedrock/any", {}, {}, AWS),
        ("pi", "", {}, {".pi/agent/models.json": {"providers": {"a": {"apiKey": "MY_KEY"}}}}, "MY_KEY"),
    ],
)
def test_a_credential_is_granted_only_if_the_users_settings_call_for_it(
    home, name, model, variables, files, granted
):
    for path, content in files.items():
        write(home / path, content)

    access = CLIS[name](name).access(os.environ | {"MY_KEY": "x", "GH_TOKEN": "x"} | variables, model)

    places = (*access.readable, *access.writable)
    found = [word for word in GUARDED if access.variables.fullmatch(word) or is_within(home / word, places)]
    assert found == granted.split()


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_cli_that_is_installed_in_one_hidden_folder_keeps_its_login_in_another(repo, home, mechanism):
    repo.commit({"TASKS.md": queue("a")})
    package = home / ".codex/packages/current"
    write(home / ".codex/auth.json", "another login")
    write(package / "events", '{"type": "turn.completed"}\n')
    work = f'cat ~/.codex/auth.json > a.txt; echo renewed > "$CODEX_HOME/auth.json"; cat {package}/events'
    write(package / "bin/codex", f'#!/bin/sh\n[ "$1" = exec ] || exit 1\n{work}\n')
    (package / "bin/codex").chmod(0o755)
    (home / "bin").mkdir()
    (home / "bin/codex").symlink_to(package / "bin/codex")
    env = os.environ | {"PATH": f"{home}/bin:{os.environ['PATH']}", "CODEX_HOME": f"{home}/new/codex"}

    repo.grind("run", "--no-review", f"--sandbox={mechanism}", env=env)

    assert (repo.read("a.txt"), (home / "new/codex/auth.json").read_text()) == ("", "renewed\n")
    write(package / "bin/codex", "#!/usr/bin/env no-such-interpreter\n")
    assert "(unavailable)" in repo.grind("run", "--detach", f"--sandbox={mechanism}", env=env, code=1).stderr


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_missing_program_and_a_silent_agent_are_told_as_outside(make_request, tmp_path, mechanism):
    path = os.environ["PATH"]
    policy = Policy(writable=(tmp_path,), readable=(tmp_path.parent,))
    confinement = Confinement(choose(mechanism, path, tmp_path), policy)

    def failure(backend, **changes):
        return run_session(backend, make_request(confinement=confinement, **changes), Stop()).failure

    for backend in CLIS["codex"]("/no/codex"), CLIS["devin"]("/no/devin"), Command("no-such-program"):
        assert failure(backend) is Failure.unavailable
    assert failure(Command("exec sleep 600"), idle_timeout=0.1) is Failure.idle


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_no_process_outlives_a_killed_runner_and_the_next_run(repo, mechanism):
    repo.commit({"TASKS.md": queue("a")})
    mark, flag = f"61{os.getpid()}.5", f"--sandbox={mechanism}"

    def sleepers():
        processes = psutil.process_iter(["cmdline"])
        return [process for process in processes if process.info["cmdline"] == ["sleep", mark]]

    with repo.start("run", flag, *repo.agent(f"setsid sleep {mark} & sleep {mark}")) as runner:
        try:
            wait_until(lambda: len(sleepers()) == 2)
        finally:
            runner.send_signal(signal.SIGKILL)
    if mechanism == "bubblewrap":
        wait_until(lambda: not sleepers())

    repo.run(flag, work=WRITE_A_FILE)

    assert (repo.landed(), sleepers()) == (["a"], [])
