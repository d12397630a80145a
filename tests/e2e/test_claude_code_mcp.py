"""The real Claude Code, against the scripted model, calls our MCP tools."""

import json
import os

from tests.support.clients import CLIENTS
from tests.support.model_server import ModelServer


def test_claude_code_takes_a_task_reports_on_it_and_hears_a_refusal(repo, home):
    id = repo.json("create", "--title", "Greet")["task"]["id"]
    steps = [
        {"tool": "mcp__grind__task_get", "args": {"id": id}},
        {"tool": "mcp__grind__task_committed", "args": {"id": id}},
        {"tool": "mcp__grind__task_specified", "args": {"id": id, "plan": "Say hello", "human_review": True}},
        {"text": "It waits for you."},
    ]
    servers = {"mcpServers": {"grind": {"command": "git", "args": ["grind", "mcp"]}}}
    with ModelServer(steps) as server:
        result = repo.call(
            *("claude", "-p", "--mcp-config", json.dumps(servers), "--strict-mcp-config"),
            *("--allowedTools", "mcp__grind"),
            input=f"Use git grind to do task {id}.",
            env=os.environ | CLIENTS["claude-code"].environment(server, home),
        )
    assert "It waits for you." in result.stdout
    offered = json.dumps(server.requests[0])  # It names MCP tools in the prompt, and loads them on demand.
    assert "mcp__grind__task_next" in offered and "mcp__grind__task_approve" not in offered
    heard = [json.dumps(request["messages"]) for request in server.requests]
    assert "Write a plan" in heard[1]
    assert "'committed' is not accepted" in heard[2]
    envelope = repo.json("get", id)
    assert (envelope["state"], envelope["task"]["plan"]) == ("specification_review", "Say hello")
