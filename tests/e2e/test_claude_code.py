"""The real Claude Code, against a scripted model."""

import json
import os
import re

import pytest

from tests.support.clients import CLIENTS
from tests.support.model_server import ModelServer, prompt_of, tool_calls_in
from tests.support.repo import queue

CLAUDE = CLIENTS["claude-code"]
WRITE = CLAUDE.shell_step("sh -c 'echo more >> \"$GRIND_TASK.txt\"'")


def answer(**fields):
    return {"tool": "StructuredOutput", "args": fields}


def is_review(body):
    return "You are reviewing" in prompt_of(body)


@pytest.fixture
def run(repo, home):
    def run(script, *flags, code=0):
        with ModelServer(script) as server:
            env = os.environ | CLAUDE.environment(server, home) | {"CLAUDE_CODE_MAX_RETRIES": "0"}
            return repo.json("run", *flags, env=env, code=code), server.requests

    return run


def test_three_tasks_land_with_their_tokens_and_cost(repo, run):
    repo.commit({"TASKS.md": queue("a", "b", "c"), "Makefile": "test:\n\tls *.txt\n"})
    done = answer(commit={"type": "feat", "scope": "files", "summary": "add one", "what": "w", "why": "y"})

    summary, _ = run(lambda body: done if tool_calls_in(body) else WRITE, "--no-review")

    assert repo.landed() == ["a", "b", "c"]
    assert repo.git("log", "-1", "--format=%s") == "feat(files): add one"
    usages = [repo.json("get", id)["task"]["usage"] for id in "abc"]
    assert [(u["input_tokens"], u["cached_tokens"], u["output_tokens"]) for u in usages] == [
        (200, 80, 40)
    ] * 3
    assert all(usage["cost_usd"] > 0 for usage in usages)
    assert summary["usage"]["cost_usd"] == pytest.approx(sum(usage["cost_usd"] for usage in usages))
    assert repo.json("status")["usage"] == pytest.approx(summary["usage"])
    note = repo.git("notes", "--ref=grind", "show")
    assert re.search(r"(?s)Agent: claude-code \(.*sonnet.*200 in, 80 cached, 40 out; cost \$0\.0", note)


def test_as_a_reviewer_it_rejects_once_and_then_approves(repo, run):
    repo.commit({"TASKS.md": queue("a")})

    def script(body):
        if not is_review(body):
            return {"text": "Done."} if tool_calls_in(body) else WRITE
        if "+more\n+more" in prompt_of(body):
            return answer(verdict="approve", summary="Long enough now.")
        return answer(verdict="changes_requested", findings=[{"file": "a.txt", "message": "too short"}])

    _, requests = run(script)

    reviews = [body for body in requests if is_review(body)]
    tools = [{tool["name"] for tool in body["tools"]} for body in reviews]
    assert [names & {"Read", "Bash", "Edit", "Write"} for names in tools] == [{"Read"}] * 2
    assert any("a.txt: too short" in prompt_of(body) for body in requests)
    assert (repo.landed(), repo.read("a.txt")) == (["a"], "more\nmore\n")
    assert "Long enough now." in repo.git("notes", "--ref=grind", "show")


def test_a_providers_error_in_a_review_approves_nothing_and_costs_no_attempt(repo, run):
    repo.commit({"TASKS.md": queue("a")})

    run([{"error": "auth"}], *repo.agent(), "--review-backend=claude-code", code=1)

    task = repo.json("get", "a")
    assert (task["state"], task["task"]["failures"], repo.landed()) == ("automated_review", {}, [])


def test_it_may_write_the_projects_dotfiles_and_a_write_that_is_refused_blocks_the_task(repo, run, home):
    rules = {"permissions": {"deny": ["Edit(denied.*)"]}}
    files = {".claude/settings.json": json.dumps(rules), ".gitignore": "*.log\n"}
    repo.commit({"TASKS.md": queue("a", "b"), **files})

    def script(body):
        (work,) = home.glob(".local/state/git-grind/repos/*/slots/*/work")
        paths = (".npmrc", ".husky/pre-push", "denied.log", home / ".claude/outside")
        paths = ("b.txt", "denied.txt") if repo.landed() else paths
        steps = [CLAUDE.shell_step("mkdir -p deep; cd deep"), *(CLAUDE.write_step(work / x) for x in paths)]
        return [*steps, answer(summary="All written.")][tool_calls_in(body)]

    run(script, "--no-review")

    assert (repo.landed(), repo.read(".npmrc"), repo.read(".husky/pre-push")) == (["a"], *["written\n"] * 2)
    assert not (home / ".claude/outside").exists()
    task = repo.json("get", "b")
    assert task["state"] == "blocked" and "did not let it write denied.txt," in task["message"]
