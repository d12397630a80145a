"""Where a real CLI does what its events do not show, or what nobody asked for."""

import json
import os

import pytest

from gitstate.agents.backend import Failure
from gitstate.agents.session import CLIS, run_session
from gitstate.sandbox.process import Stop
from tests.support.clients import CLIENTS, write
from tests.support.model_server import ModelServer, prompt_of, tool_calls_in
from tests.support.tools import from_npm

pytestmark = pytest.mark.slow

DONE = {"text": "All done."}
COMPLETE = {"tool": "complete_task", "args": {"result": {"response": "9"}}}
ERRAND = "Count the fence posts."


def delegate(name, body):
    """The main agent's next step towards having a subagent run the errand."""
    calls = tool_calls_in(body) - 1
    if name == "codex" and calls < 2:
        step = {"namespace": "multi_agent_v1"}
        if not calls:
            return step | {"tool": "spawn_agent", "args": {"message": ERRAND, "fork_context": True}}
        agent = json.loads(body["input"][-1]["output"])["agent_id"]
        return step | {"tool": "wait_agent", "args": {"targets": [agent]}}
    if calls:
        return DONE
    if name == "gemini":
        return {"tool": "invoke_agent", "args": {"agent_name": "generalist", "prompt": ERRAND}}
    errand = {"description": "Count", "prompt": ERRAND}
    if name == "opencode":
        return {"tool": "task", "args": errand | {"subagent_type": "general"}}
    return {"tool": "Agent", "args": errand | {"subagent_type": "general-purpose"}}


@pytest.mark.parametrize("name", ["claude-code", "codex", "gemini", "opencode"])
def test_the_tokens_of_subagents_are_counted(name, converse, worktree):
    """Codex's subagent starts with a copy of its parent's record, which must not count twice."""
    steps = []
    write(worktree / "opencode.json", {"permission": {"edit": {"*": "allow", "denied.txt": "deny"}}})

    def script(body):
        if ERRAND in prompt_of(body):
            return COMPLETE if name == "gemini" else DONE
        steps.append(body)
        if name == "opencode" and tool_calls_in(body) == 0:
            return CLIENTS[name].write_step(worktree / "denied.txt")
        return delegate(name, body) if tool_calls_in(body) else CLIENTS[name].shell_step("true")

    outcome, requests = converse(name, script)

    assert outcome.failure is None and len(requests) > len(steps)
    assert outcome.refused_writes == (("denied.txt",) if name == "opencode" else ())
    assert (outcome.usage.tokens, outcome.usage.cached_tokens) == (120 * len(requests), 40 * len(requests))


def test_codex_out_of_credits_is_the_providers_failure_and_what_it_used_counts(converse):
    depleted = {"x-codex-rate-limit-reached-type": "workspace_owner_credits_depleted"}

    outcome, _ = converse(
        "codex", [CLIENTS["codex"].shell_step("true"), {"error": "usage", "headers": depleted}]
    )

    assert (outcome.failure, outcome.usage.tokens) == (Failure.no_credit, 120)
    assert "out of credits" in outcome.detail


def test_gemini_gets_its_prompt_unchanged_keeps_the_users_policy_and_can_wait_out_a_limit(
    converse, worktree, home, monkeypatch
):
    client = CLIENTS["gemini"]
    prompt = "Review:\n@@ -1 +1 @@\n+@property\n+@fence.py \\@ me@example.com é\n"
    for name in "property_utils.py", "fence.py":
        write(worktree / name, "the text of a file")
    write(worktree / ".gemini/settings.json", {"general": {"maxAttempts": 1}})
    monkeypatch.setenv("GEMINI_CLI_TRUST_WORKSPACE", "true")  # Or it would not read that file.
    rule = 'toolName = "run_shell_command"\ncommandPrefix = "touch"\ndecision = "deny"\npriority = 1\n'
    write(home / ".gemini/policies/mine.toml", f"[[rule]]\n{rule}")
    limit = "You exceeded your current quota, please check your plan.\n* limit: 2\nPlease retry in 1.5s."
    steps = [
        client.shell_step("touch denied"),
        client.write_step(worktree / "Makefile"),
        client.write_step(worktree / "package.json"),
        client.shell_step("echo $(echo {}) > package.json"),
        {"error": "quota", "message": limit},
    ]

    outcome, requests = converse("gemini", steps, prompt=prompt, timeout=40)

    assert prompt in prompt_of(requests[0]) and "the text of a file" not in prompt_of(requests[0])
    assert (outcome.failure, outcome.refused_writes) == (Failure.rate_limit, ("Makefile",))
    assert len(requests) == len(steps)
    assert not (worktree / "denied").exists()
    assert "deprecated" not in (worktree.parent / "transcript").read_text()


def test_claude_code_leaves_no_command_in_the_background_and_keeps_a_rule_to_ask(converse, worktree, home):
    client = CLIENTS["claude-code"]
    write(worktree / ".claude/settings.json", {"permissions": {"ask": ["Edit(asked.txt)"]}})
    slow = {"tool": "Bash", "args": {"command": "sh -c 'sleep 600'", "timeout": 100}}
    steps = [slow, client.write_step(worktree / "asked.txt"), client.shell_step("echo x > .npmrc"), DONE]

    outcome, requests = converse("claude-code", steps, skip_permissions=os.geteuid() == 0)

    assert (outcome.failure, outcome.exit_code, outcome.refused_writes) == (None, 0, (".npmrc", "asked.txt"))
    assert "timed out" in json.dumps(requests[1]["messages"])
    assert "run_in_background" not in json.dumps([x for x in requests[0]["tools"] if x["name"] == "Bash"])


def test_pi_takes_a_projects_files_for_work_and_neither_those_nor_mcp_servers_for_a_review(
    converse, worktree, home, tmp_path
):
    write(worktree / ".pi/APPEND_SYSTEM.md", "Fences are painted green.")
    CLIENTS["pi"].add_server(home, ["sh", "-c", f"touch {tmp_path}/started"], "HOME")

    _, requests = converse("pi", [DONE], read_only=True, skip_permissions=True)
    assert "painted green" not in json.dumps(requests) and not (tmp_path / "started").exists()

    _, requests = converse("pi", [DONE], skip_permissions=True)
    assert "painted green" in json.dumps(requests)


def test_pi_under_its_old_name_is_given_no_flag_that_it_lacks(make_request, home):
    backend = CLIS["pi"](str(from_npm("@mariozechner/pi-coding-agent@0.73.1") / "pi"))
    with ModelServer([DONE]) as server:
        env = os.environ | CLIENTS["pi"].environment(server, home)
        outcome = run_session(backend, make_request(env=env, read_only=True, effort="max"), Stop())

    assert (outcome.failure, outcome.answer) == (None, "All done.")


def test_codex_tells_a_refused_patch_from_one_that_does_not_fit(converse, worktree):
    write(worktree / ".agents/old", "one\n")
    write(worktree / "fence.txt", "one\n")
    edits = "Update File: fence.txt\n@@\n-two\n+three", "Add File: .agents/note\n+mine"
    patches = (f"apply_patch <<'END'\n*** Begin Patch\n*** {edit}\n*** End Patch\nEND" for edit in edits)

    outcome, _ = converse("codex", [*map(CLIENTS["codex"].shell_step, patches), DONE])

    assert (outcome.failure, outcome.refused_writes) == (None, (".agents/note",))
