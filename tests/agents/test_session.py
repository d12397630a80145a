import tracemalloc

import pytest

from gitstate.agents import session
from gitstate.agents.backend import ANSWER_LIMIT, DETAIL_LIMIT, Failure
from gitstate.agents.events import LINE_LIMIT
from gitstate.agents.session import CLIS, find_backend, run_session
from gitstate.errors import GrindError
from gitstate.model.usage import Usage
from gitstate.sandbox.process import Stop

RESULT = {"type": "result", "is_error": False, "result": "done"}
TOOL = {"type": "tool_use", "id": "call", "name": "Bash", "input": {"command": "make\x1btest\nmore"}}
TOOL_RESULT = {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "call"}]}}
HANG = "exec sleep 600"


def reply(block, id="reply"):
    return {"type": "assistant", "message": {"id": id, "content": [block], "usage": {"output_tokens": 10}}}


@pytest.fixture
def run(make_request):
    def run(backend, watch=None, stop=None, **changes):
        backend = find_backend("", backend, "") if isinstance(backend, str) else backend
        return run_session(backend, make_request(**changes), stop or Stop(), watch)

    return run


def test_the_default_backend_is_the_command_then_the_first_installed(tmp_path):
    for program in "gemini", "codex":
        (tmp_path / program).touch(0o755)

    assert find_backend("", "my-agent", str(tmp_path)).name == "command"
    assert find_backend("", "", str(tmp_path)).name == "codex"
    assert find_backend("gemini", "my-agent", str(tmp_path)).name == "gemini"


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("", "npm install.*--agent-command"),
        ("codex", "@openai/codex"),
        ("command", "--agent-command"),
        ("cdx", "codex"),
    ],
)
def test_a_missing_backend_says_what_to_do(name, advice, tmp_path):
    with pytest.raises(GrindError, match=advice):
        find_backend(name, "", str(tmp_path))


def test_a_command_answers_on_stdout(run, tmp_path):
    outcome = run("echo thinking >&2; cat", prompt="héllo", model="m")

    assert (outcome.answer, outcome.failure, outcome.model, outcome.usage) == ("héllo", None, "m", Usage())
    assert "thinking" in (tmp_path / "transcript").read_text()


@pytest.mark.parametrize(
    ("command", "failure", "detail"),
    [
        ("echo 429 rate limit; exit 1", Failure.crashed, "code 1: 429 rate limit"),
        ("echo noise; echo why >&2; exit 2", Failure.crashed, "code 2: why"),
        ("kill -9 $$", Failure.crashed, "signal 9"),
        ("no-such-agent", Failure.unavailable, "no-such-agent"),
    ],
)
def test_a_failed_command(command, failure, detail, run):
    outcome = run(command)

    assert outcome.failure is failure
    assert detail in outcome.detail


def test_answer_and_detail_are_bounded(run):
    outcome = run("yes | head -c 3000000; printf end; yes | head -c 99999 >&2; exit 1")

    assert (len(outcome.answer), outcome.answer[-3:]) == (ANSWER_LIMIT, "end")
    assert len(outcome.detail) <= DETAIL_LIMIT


def test_a_clean_exit_on_our_signal_is_no_success(run):
    assert run("trap 'exit 0' TERM; sleep 600", timeout=0.2).failure is Failure.timeout


def test_a_result_that_answers_our_signal_is_no_success(run, fake_cli):
    stop = Stop()
    script = """trap 'echo \\{\\"type\\":\\"result\\"\\}; exit' TERM
        echo '{"type":"system","subtype":"api_retry"}'; sleep 600 & wait"""

    assert run(fake_cli("claude-code", [], script), lambda _: not stop.set(), stop).failure is Failure.stopped


@pytest.fixture
def run_in_silence(run, monkeypatch):
    """Silence counts from the first activity, however slow the start. The third look ends the session."""

    def run_in_silence(backend):
        reader, stop, activity, verdicts = type(backend.reader()), Stop(), [], []
        is_working = reader.is_working

        def look(self, pid):
            if not activity:
                return True
            verdicts.append(is_working(self, pid))
            if len(verdicts) == 3:
                stop.set()
            return verdicts[-1]

        monkeypatch.setattr(reader, "is_working", look)
        outcome = run(backend, lambda progress: not activity.append(progress), stop, idle_timeout=0.1)
        return outcome.failure, verdicts

    return run_in_silence


def test_a_silent_command_is_idle_unless_it_waits_on_a_tool(run, run_in_silence):
    assert run("sleep 600", idle_timeout=0.1).failure is Failure.idle
    script = 'from subprocess import Popen; p = Popen(["sleep", "600"]); print("on", flush=True); p.wait()'
    waiting = find_backend("", f"python3 -c '{script}'", "")
    assert run_in_silence(waiting) == (Failure.stopped, [True] * 3)


def test_a_silent_cli_is_idle_unless_it_waits_on_a_tool(run, run_in_silence, fake_cli):
    assert (
        run(fake_cli("claude-code", [reply(TOOL), TOOL_RESULT], HANG), idle_timeout=0.2).failure
        is Failure.idle
    )
    waiting = fake_cli("claude-code", [reply(TOOL)], HANG)
    assert run_in_silence(waiting) == (Failure.stopped, [True] * 3)


def test_a_cli_that_lingers_after_its_result_has_succeeded(run, fake_cli, monkeypatch):
    monkeypatch.setattr(session, "LINGER_SECONDS", 0.05)
    outcome = run(fake_cli("claude-code", [RESULT], HANG), timeout=float("inf"))

    assert (outcome.failure, outcome.answer) == (None, "done")


def test_rising_usage_is_ended_by_the_watcher(run, fake_cli):
    seen = []
    events = [reply({"type": "text", "text": "\nLet me see."}), reply(TOOL), reply(TOOL, "second")]

    def watch(progress):
        seen.append((progress.activity, progress.usage.output_tokens))
        return progress.usage.output_tokens < 20

    outcome = run(fake_cli("claude-code", events, HANG), watch)

    assert seen == [("Let me see.", 10), ("Bash: make test", 10), ("Bash: make test", 20)]
    assert (outcome.failure, outcome.usage) == (Failure.budget, Usage(0, 0, 20))


def test_a_result_already_paid_for_is_kept(run, fake_cli):
    outcome = run(fake_cli("claude-code", [RESULT | {"total_cost_usd": 9}]), lambda progress: False)

    assert (outcome.failure, outcome.usage.cost_usd) == (None, 9)


def test_the_models_prose_is_no_cause(run, fake_cli):
    events = [reply({"type": "text", "text": "API Error: 429 usage limit reached"})]

    assert run(fake_cli("claude-code", events, "exit 1")).failure is Failure.crashed


def test_a_retry_that_worked_is_forgotten(run, fake_cli):
    retry = {"type": "system", "subtype": "api_retry", "error": "rate_limit"}

    assert run(fake_cli("claude-code", [retry, reply(TOOL)], "exit 1")).failure is Failure.crashed


@pytest.mark.parametrize("name", ["claude-code", "codex", "opencode", "pi", "gemini"])
def test_a_rejected_flag_is_not_the_tasks_fault(name, run, fake_cli):
    outcome = run(fake_cli(name, [[], {"type": []}, {"type": "session"}], "echo unknown option >&2; exit 2"))

    assert (outcome.failure, outcome.failure.is_providers) == (Failure.unavailable, True)
    assert "unknown option" in outcome.detail


def test_a_huge_line_is_skipped_in_bounded_memory(run, fake_cli):
    script = (
        f'head -c {6 * LINE_LIMIT} /dev/zero; echo; printf \'%s\' \'{{"type":"result","result":"done"}}\''
    )
    tracemalloc.start()
    outcome = run(fake_cli("claude-code", [], script))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert (outcome.failure, outcome.answer) == (None, "done")
    assert peak < 3 * LINE_LIMIT


def test_a_model_without_a_price_has_no_cost(run, fake_cli):
    step = {"type": "step_finish", "part": {"reason": "stop", "tokens": {"input": 5}, "cost": 0}}

    assert run(fake_cli("opencode", [step])).usage == Usage(5, 0, 0, None)


def test_opencode_keeps_the_users_own_rules(make_request):
    request = make_request(env={"OPENCODE_PERMISSION": '{"webfetch": "deny"}'})
    rules = CLIS["opencode"]("opencode").launch(request).env["OPENCODE_PERMISSION"]

    assert rules == '{"webfetch":"deny","external_directory":{"*":"deny"}}'


def test_devin_gets_the_flags_of_its_manual(run, fake_cli):
    outcome = run(fake_cli("devin", [], 'echo "$@"; cat "$4"'), read_only=True, model="m")

    flags = "--permission-mode normal --prompt-file /dev/stdin --model m --respect-workspace-trust false -p"
    assert outcome.answer == f"{flags}\nDo the task."
