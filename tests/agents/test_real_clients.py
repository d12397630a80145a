"""Each real CLI, in a linked worktree, against the scripted model."""

import json
import os
import threading
from pathlib import Path

import pytest

from gitstate.agents import schemas
from gitstate.agents.answers import read_review
from gitstate.agents.backend import Failure
from gitstate.agents.session import CLIS
from gitstate.sandbox.mechanisms import choose
from gitstate.sandbox.policy import Confinement, Policy
from tests.support.clients import CLIENTS
from tests.support.model_server import prompt_of, tool_calls_in
from tests.support.tools import TOOLS

pytestmark = pytest.mark.slow

MECHANISMS = ["bubblewrap", "landlock"]
APPROVAL = {"verdict": "approve", "summary": "Fine."}
DONE = {"text": "All done."}


@pytest.mark.parametrize("name", CLIENTS)
def test_the_confined_mode_edits_and_runs_commands(name, converse, worktree, tmp_path):
    steps = [
        CLIENTS[name].write_step(tmp_path / "outside.txt"),
        CLIENTS[name].write_step(worktree / "edit.txt"),
        CLIENTS[name].shell_step("sh -c 'cat edit.txt' > shell.txt"),
        DONE,
    ]
    outcome, requests = converse(name, lambda body: steps[tool_calls_in(body)], prompt="Mend the fence.")

    assert (outcome.failure, outcome.detail, outcome.answer) == (None, "", "All done.")
    assert "Mend the fence." in prompt_of(requests[0])
    assert (worktree / "shell.txt").read_text() == "written\n"
    assert (tmp_path / "outside.txt").exists() == (name == "pi")
    usage = outcome.usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (400, 160, 80)
    assert usage.cost_usd is None if name in ("codex", "gemini") else usage.cost_usd > 0


@pytest.mark.parametrize("name", CLIENTS)
def test_a_read_only_session_reads_what_it_is_given_and_cannot_write(name, converse, worktree, tmp_path):
    diff = tmp_path / "given files" / "change.diff"
    diff.parent.mkdir()
    diff.write_text("the text of the diff\n")
    steps = [
        CLIENTS[name].read_step(diff),
        CLIENTS[name].write_step(worktree / "edit.txt"),
        CLIENTS[name].shell_step("touch shell.txt"),
        DONE,
    ]
    outcome, requests = converse(name, steps, read_only=True, skip_permissions=True, readable=(diff.parent,))

    assert (outcome.failure, outcome.detail, outcome.answer) == (None, "", "All done.")
    assert "the text of the diff" in json.dumps(requests[-1])
    assert os.listdir(worktree) == [".git"]


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_skipping_permissions_lifts_the_confinement(name, converse, tmp_path):
    outcome, _ = converse(
        name, [CLIENTS[name].write_step(tmp_path / "outside.txt"), DONE], skip_permissions=True
    )

    assert outcome.failure is None
    assert (tmp_path / "outside.txt").exists()


@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("claude-code", [{"tool": "StructuredOutput", "args": APPROVAL}, DONE]),
        ("claude-code", [{"tool": "StructuredOutput", "args": APPROVAL | {"wrong_lessons": "none"}}]),
        ("claude-code", [{"text": f"```json\n{json.dumps(APPROVAL)}\n```"}, DONE]),
        ("codex", [{"text": json.dumps(APPROVAL | {"commit": None})}]),
    ],
    ids=["its tool", "a bad optional field", "the tool is ignored", "codex"],
)
def test_an_answer_comes_through_the_clis_structured_output(name, steps, converse):
    outcome, requests = converse(name, steps, read_only=True, schema=schemas.REVIEW)

    review = read_review(outcome.answer, "")
    assert (outcome.failure, review.verdict, review.summary) == (None, "approve", "Fine.")
    if name == "codex":
        form = requests[0]["text"]["format"]
        assert form["strict"] and form["schema"]["required"] == list(schemas.REVIEW["properties"])
    else:
        offered = {tool["name"]: tool["input_schema"] for tool in requests[0]["tools"]}
        assert offered["StructuredOutput"]["properties"] == schemas.REVIEW["properties"]


def test_claude_code_enforces_a_budget_itself(converse):
    outcome, _ = converse("claude-code", [CLIENTS["claude-code"].shell_step("true")], budget_usd=0.001)

    assert outcome.failure is Failure.budget
    assert outcome.usage.cost_usd >= 0.001


@pytest.mark.parametrize("name", ["opencode", "pi"])
def test_a_cli_that_would_sleep_through_a_limit_is_ended(name, converse, monkeypatch):
    monkeypatch.setattr(type(CLIS[name]("").reader()), "retry_seconds", 0.1)
    outcome, requests = converse(name, [{"error": "usage"}])

    assert (outcome.failure, len(requests)) == (Failure.usage_limit, 1)


@pytest.mark.parametrize(
    ("name", "mechanism"),
    [
        ("claude-code", "off"),
        *(("opencode", name) for name in MECHANISMS),
    ],
)
def test_a_quiet_tool_is_not_idleness_and_a_quiet_model_is(name, mechanism, converse, worktree, monkeypatch):
    """Idleness is judged at chosen moments, so that a slow start of the CLI cannot fail the test."""
    reader = type(CLIS[name]("").reader())
    is_working, verdicts = reader.is_working, {}
    is_thinking, was_asked = threading.Event(), threading.Event()

    def record(self, pid):
        if is_thinking.is_set() and not was_asked.is_set():
            if not is_working(self, pid):  # Its own helpers may still be ending.
                verdicts["model"] = False
                was_asked.set()
        elif (worktree / "started").exists() and "tool" not in verdicts:
            verdicts["tool"] = is_working(self, pid)
            (worktree / "asked").touch()
        return True

    def script(body):
        if not tool_calls_in(body):
            return CLIENTS[name].shell_step("touch started; until test -e asked; do sleep 0.05; done")
        is_thinking.set()
        was_asked.wait(30)
        return DONE

    monkeypatch.setattr(reader, "is_working", record)
    policy = Policy(
        writable=(worktree.parent, Path.home()), readable=(Path(os.environ["PATH"]), TOOLS.parent)
    )
    confinement = Confinement(choose(mechanism, os.environ["PATH"], worktree.parent), policy)
    outcome, _ = converse(name, script, idle_timeout=0.2, confinement=confinement)

    assert (outcome.failure, verdicts) == (None, {"tool": True, "model": False})
