"""Replays what the real CLIs printed against a scripted model, cut down to the fields that adapters read."""

import json
from datetime import datetime
from pathlib import Path

import pytest

from gitstate.agents.causes import classify
from gitstate.agents.codex import reset_time
from gitstate.agents.session import run_session
from gitstate.model.usage import Usage
from gitstate.sandbox.process import Stop

CAPTURES = {
    (path.stem, case): capture
    for path in sorted(Path(__file__).with_name("captures").glob("*.json"))
    for case, capture in json.loads(path.read_text()).items()
}
SUCCESSES = [
    "success",
    "resume",
    "mcp",
    "mcp-not-approved",
    "schema",
    "schema-ignored",
    "model-fallback",
    "permission-denied",
    "file-change",
    "sandbox-commit-blocked",
    "context-recovered",
]
EXPECTED = {
    **dict.fromkeys(SUCCESSES),
    "401": "login",
    "404": "model",
    "429": "rate_limit",
    "quota": "no_credit",
    "budget": "budget",
    "unknown-model-id": "unavailable",
    **dict.fromkeys(["usage-limit", "usage-limit-subscription"], "usage_limit"),
    **dict.fromkeys(["500", "overloaded"], "overload"),
    **dict.fromkeys(["context", "context-once"], "context_overflow"),
    **dict.fromkeys(["dropped", "refused", "refused-bounded", "timeout"], "network"),
    **dict.fromkeys(["sigint", "sigterm", "max-turns"], "crashed"),
}
EXCEPTIONS = {
    # With an API key, nothing tells it from a rate limit.
    ("claude-code", "usage-limit"): "rate_limit",
    # The refusal ended the session before any answer.
    ("opencode", "permission-denied"): "crashed",
    # Their stdout is silent. The tests of the real clients cover what they say on stderr.
    ("opencode", "usage-limit"): "idle",
    ("pi", "usage-limit"): "idle",
}


@pytest.fixture
def replay(fake_cli, make_request):
    def run(name, case):
        code, events = CAPTURES[name, case]["exit"], CAPTURES[name, case]["events"]
        if code is None:
            return run_session(fake_cli(name, events, "exec sleep 600"), make_request(idle_timeout=1), Stop())
        ending = f"exit {code}" if code >= 0 else "kill $$"
        return run_session(fake_cli(name, events, ending), make_request(), Stop())

    return run


@pytest.mark.parametrize(("name", "case"), CAPTURES)
def test_every_capture_is_classified(name, case, replay):
    outcome = replay(name, case)

    assert outcome.failure == EXCEPTIONS.get((name, case), EXPECTED[case])
    assert bool(outcome.detail) == bool(outcome.failure)
    if not outcome.failure:
        assert outcome.answer == ('{"verdict":"ok"}' if case == "schema" else "All done.")


@pytest.mark.parametrize(
    ("name", "model", "cost"),
    [
        ("claude-code", "claude-sonnet-5-6", 0.000808),
        ("codex", "", None),
        ("opencode", "", 0.0012),
        ("pi", "mock/mock-model", 0.001224),
        ("gemini", "gemini-2.5-pro", None),
    ],
)
def test_usage_means_the_same_for_every_cli(name, model, cost, replay):
    outcome = replay(name, "success")

    assert (outcome.model, outcome.usage) == (model, Usage(200, 80, 40, cost and pytest.approx(cost)))


def test_the_model_is_the_one_really_used(replay):
    assert replay("claude-code", "model-fallback").model == "claude-sonnet-5-5"


def test_a_usage_limit_comes_with_its_reset(replay):
    assert replay("claude-code", "usage-limit-subscription").resets_at == 1798895181
    assert f"{datetime.fromtimestamp(replay('codex', 'usage-limit').resets_at):%H:%M}" == "13:03"


def test_codex_dates_a_reset_on_another_day():
    now = datetime(2027, 1, 2, 12)

    assert reset_time("Try again at Jan 9th, 2027 12:15 AM.", now) == datetime(2027, 1, 9, 0, 16).timestamp()
    assert reset_time("try again at 77:15 AM", now) is None
    assert reset_time("try again later", now) is None


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("429 Quota exceeded for metric: requests per minute", "rate_limit"),
        ("400 Your credit balance is too low", "no_credit"),
        ("You exceeded your current quota.\n* limit: 0\nPlease retry in 9s.", "no_credit"),
        ("You hit your spend cap set in your workspace.", "no_credit"),
        ("To use Codex with your ChatGPT plan, upgrade to Plus", "no_credit"),
        ("502 Bad Gateway", "overload"),
        ("a tool call of 404 bytes was malformed", "crashed"),
    ],
)
def test_other_wordings(message, cause):
    assert classify(message) == cause
