"""The acp backend, with a scripted agent."""

import json
import shutil
import subprocess
import sys

import pytest

from gitstate.agents.acp.reader import AcpReader
from gitstate.agents.backend import Failure
from gitstate.agents.session import find_backend, run_session
from gitstate.model.usage import Usage
from gitstate.sandbox.process import Stop
from tests.support import acp_agent
from tests.support.repo import queue

SAY = {"say": "Working."}
MODELS = {
    "id": "m",
    "category": "model",
    "currentValue": "small",
    "options": [{"group": "all", "options": [{"value": "small"}, {"value": "big", "name": "Big One"}]}],
}
LEVELS = {"id": "level", "category": "thought_level", "options": [{"value": "high"}]}


def edit(path):
    return {"ask": {"kind": "edit", "locations": [{"path": str(path)}]}, "write": str(path)}


def error(code, message, **data):
    return {"error": {"code": code, "message": message, "data": data}}


def stop(reason, **more):
    return {"result": {"stopReason": reason, **more}}


def opened(**more):
    return {"session/new": {"result": {"sessionId": "s", **more}}}


@pytest.fixture
def command(tmp_path):
    def write(script):
        (tmp_path / "script").write_text(json.dumps(script))
        return f"python3 -IS {shutil.copy(acp_agent.__file__, tmp_path)} {tmp_path}/script"

    return write


@pytest.fixture
def converse(command, make_request, tmp_path):
    """Returns the outcome, and the messages that the agent got."""

    def run(script, watch=None, **changes):
        (tmp_path / "work").mkdir(exist_ok=True)
        backend = find_backend("acp", command(script), "")
        outcome = run_session(backend, make_request(cwd=tmp_path / "work", **changes), Stop(), watch, 30)
        return outcome, list(map(json.loads, (tmp_path / "script.heard").read_text().splitlines()))

    return run


def choices(heard):
    return [message["result"]["outcome"]["optionId"] for message in heard if "result" in message]


def test_a_task_lands_through_a_confined_agent_and_its_log_can_be_read(repo, command, home):
    repo.commit({"TASKS.md": queue("a")})
    cost = {"update": {"sessionUpdate": "usage_update", "cost": {"amount": 0.25, "currency": "USD"}}}
    tokens = {"totalTokens": 160, "inputTokens": 140, "cachedReadTokens": 40, "outputTokens": 20}
    escape = {"call": "fs/write_text_file", "params": {"path": str(home / "out.txt"), "content": "x"}}
    terminal = {"call": "terminal/create", "params": {"command": "touch", "args": [str(home / "out.txt")]}}
    script = {
        "implement": [SAY, edit("a.txt"), escape, terminal, cost, stop("end_turn", usage=tokens)],
        "review": [edit("b.txt"), {"say": '{"verdict": "appr'}, {"say": 'ove", "summary": "Fine."}'}],
    }

    summary = repo.json("run", "--backend", "acp", "--agent-command", command(script))

    assert repo.landed() == ["a"] and repo.git("ls-files").split() == ["README.md", "TASKS.md", "a.txt"]
    assert Usage(**summary["usage"]) == Usage(100, 40, 20, 0.25)
    assert not (home / "out.txt").exists()
    assert (repo.path.parent / "script.heard").read_text().count("Method not found") == 2
    log = repo.grind("log", "a").stdout
    assert "Working." in log and "edit: a.txt" in log and "jsonrpc" not in log


def test_doctor_asks_the_agent_and_a_refused_write_holds_the_task_for_a_person(repo, command):
    repo.commit({"TASKS.md": queue("a")})
    call = {"toolCallId": "1", "kind": "edit", "status": "failed"}  # As Gemini sends it, with no path.
    denied = {"update": {"sessionUpdate": "tool_call_update", "rawOutput": "denied by policy", **call}}
    script = {"implement": [edit("a.txt"), denied, {"say": "Done."}], "review": [{"say": "ok"}]}
    flags = "--backend", "acp", "--agent-command", command(script)

    assert "answered in" in repo.grind("doctor", "-v", *flags).stdout
    [waiting] = repo.json("run", *flags)["waiting"]

    assert "did not let it write a file that it did not name" in waiting["reason"] and not repo.landed()
    [saved] = repo.git("for-each-ref", "--format=%(refname)", "refs/grind-private/work").split()
    assert repo.git("show", f"{saved}:a.txt") == "written"


def test_a_worker_is_allowed_once_and_with_no_sandbox_only_in_its_worktree(converse, tmp_path):
    steps = [SAY, edit("a.txt"), edit("../out.txt"), {"ask": {"kind": "execute"}}, {"say": "Done."}]
    seen = []

    outcome, heard = converse(
        {"implement": steps}, lambda now: not seen.append(now.activity), prompt="long \udc80" * 50_000
    )

    assert (outcome.failure, outcome.answer, outcome.exit_code) == (None, "Done.", 0)
    assert choices(heard) == ["allow_once", "reject_once", "allow_once"]
    assert {"Working.", "edit: a.txt", "refused: A tool"} <= set(seen)
    offer = heard[0]["params"]["clientCapabilities"]
    assert not offer["terminal"] and not any(offer["fs"].values())


def test_a_reviewer_may_only_read(converse):
    steps = [edit("a.txt"), *({"ask": {"kind": kind}} for kind in ("execute", "switch_mode", None, "read"))]

    outcome, heard = converse({"implement": steps}, read_only=True, skip_permissions=True)

    assert choices(heard) == ["reject_once"] * 4 + ["allow_once"]
    assert outcome.refused_writes == ("a.txt",)


def test_a_write_that_was_denied_is_reported_and_a_mistaken_one_is_not(converse):
    def failed(path, why):
        call = {"toolCallId": path, "kind": "edit", "status": "failed", "locations": [{"path": path}]}
        return {"update": {"sessionUpdate": "tool_call", "rawOutput": {"error": f"{path}: {why}"}, **call}}

    outcome, _ = converse({"implement": [failed(".npmrc", "denied"), failed("permissions.py", "no match")]})

    assert outcome.refused_writes == (".npmrc",)


@pytest.mark.parametrize(
    ("script", "failure", "words"),
    [
        ({"session/new": error(-32000, "Authentication required")}, Failure.login, "--allow-write PATH"),
        ({"initialize": {"result": {"protocolVersion": 9}}}, Failure.unavailable, "version 9"),
        ({"session/new": {"error": "no"}}, Failure.unavailable, "no"),
        ({"implement": [error(429, "Slow down")]}, Failure.rate_limit, "Slow down"),
        ({"implement": [SAY, error(-32003, "Spent")]}, Failure.usage_limit, "Spent"),
        ({"implement": [error(-32603, "Internal error", details="Overloaded")]}, Failure.overload, "Overl"),
        ({"implement": [{"say": "rate limit"}, error(-32603, "Oops")]}, Failure.crashed, "Oops"),
        ({"implement": [SAY, stop("refusal")]}, Failure.crashed, "refused"),
        ({"implement": [SAY, stop("max_tokens")]}, Failure.context_overflow, "tokens"),
        ({"implement": [SAY, {"result": None}]}, Failure.unavailable, "reason for stopping"),
        ({"implement": [{"exit": 1}]}, Failure.unavailable, "out of memory"),
        ({"implement": [SAY, {"exit": 0}]}, Failure.crashed, "out of memory"),
    ],
)
def test_a_failure_is_given_its_cause(converse, script, failure, words):
    outcome, _ = converse(script)

    assert outcome.failure == failure and words in outcome.detail


@pytest.mark.parametrize("program", ["echo hello", "cat >/dev/null", "no-such-agent", "sleep 600"])
def test_a_program_that_does_not_speak_acp_is_no_fault_of_the_task(program, make_request, monkeypatch):
    monkeypatch.setattr(AcpReader, "greeting_seconds", 0.3)

    outcome = run_session(find_backend("acp", program, ""), make_request(), Stop())

    assert outcome.failure == Failure.unavailable and "as an ACP agent" in outcome.detail


def test_a_session_is_cancelled_through_the_protocol_and_still_reports_its_usage(converse):
    steps = [SAY, {"wait": True}, edit("late.txt"), stop("cancelled", usage={"totalTokens": 7})]

    outcome, heard = converse({"implement": steps}, watch=lambda progress: progress.activity != "Working.")

    assert heard[-2]["method"] == "session/cancel"
    assert heard[-1]["result"] == {"outcome": {"outcome": "cancelled"}}
    assert (outcome.failure, outcome.usage.tokens, outcome.exit_code) == (Failure.budget, 7, 0)


def test_the_model_and_the_effort_are_chosen_where_they_are_offered(converse):
    options = {"session/set_config_option": {"result": {"configOptions": [MODELS, LEVELS]}}}
    outcome, heard = converse(opened(configOptions=[MODELS]) | options, model="Big One", effort="high")
    changes = [(message["params"]["configId"], message["params"]["value"]) for message in heard[2:4]]
    assert (outcome.model, changes) == ("big", [("m", "big"), ("level", "high")])

    outcome, heard = converse(opened(models={"availableModels": [{"modelId": "big"}]}), model="big")
    assert (heard[-2]["method"], heard[-2]["params"]["modelId"]) == ("session/set_model", "big")

    refusal = {"session/set_config_option": error(-32602, "Invalid params")}
    outcome, _ = converse(opened(configOptions=[MODELS]) | refusal, model="huge")
    assert outcome.failure == Failure.model and "it offers small, big" in outcome.detail


@pytest.mark.parametrize(
    ("command", "folders"),
    [
        ("npx -y @google/gemini-cli@1.2 --acp", [".gemini"]),
        ("X=/a/gemini '/opt/bin/qwen' --acp --model gemini", [".qwen"]),
        ("goose acp", [".config/goose", ".local/share/goose", ".local/state/goose"]),
        ("my-agent --model gemini-2.5-pro", []),
    ],
)
def test_an_agent_gets_its_own_login_and_no_other(command, folders, home):
    access = find_backend("acp", command, "").access({"HOME": str(home)}, "")

    assert access.writable == tuple(home / name for name in folders)
    assert access.variables.fullmatch("OPENAI_API_KEY") and not access.variables.fullmatch("GITHUB_TOKEN")


def test_a_run_with_another_backend_does_not_load_the_sdk():
    code = "import sys, gitstate.runner.launch as run; run._load_everything(); sys.exit('acp' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
