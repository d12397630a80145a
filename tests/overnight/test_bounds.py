"""Money, time, disk and processes."""

import re
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from gitstate.model.usage import Usage
from gitstate.runner.oversight.limits import Meter
from gitstate.sandbox.bounded_log import LARGEST_LOG
from gitstate.sandbox.process import tail
from tests.overnight.scripts import (
    DETACH_A_CHILD,
    HANG,
    SESSION,
    attempts,
    emit,
    result,
    snapshotted,
    strays,
)
from tests.support.repo import WRITE_A_FILE, queue, wait_until

STEP = emit({"type": "step_finish", "part": {"reason": "tool-calls", "cost": 0.25, "tokens": {"input": 100}}})
SPEND_FOR_EVER = f"echo half > half.txt; while :; do {STEP}; sleep 0.02; done"
OUT_OF_BUDGET = {"is_error": True, "terminal_reason": "budget_exhausted"}


def allowances(repo):
    arguments = (repo.scratch / "arguments").read_text()
    return [float(amount) for amount in re.findall(r"--max-budget-usd (\S+)", arguments)]


@pytest.mark.parametrize("flag", ["--budget=1", "--token-budget=400"])
def test_the_budget_ends_a_session_that_spends_for_ever_and_keeps_its_work(repo, install, flag):
    repo.commit({"TASKS.md": queue("a", "b")})
    install("opencode", SPEND_FOR_EVER)

    summary = repo.json("run", flag)

    assert (summary["reason"], summary["sessions"], attempts(repo, "a")) == ("budget_spent", 1, 0)
    assert summary["usage"]["cost_usd"] >= 1
    repo.run()
    assert repo.read("half.txt") == "half\n"


@pytest.mark.parametrize("flag", ["--task-budget=1", "--task-token-budget=400"])
def test_a_tasks_budget_holds_over_runs_and_lets_the_others_go_on(repo, install, flag):
    repo.commit({"TASKS.md": queue("a", "b")})
    done = emit({"type": "step_finish", "part": {"reason": "stop"}})
    install("opencode", f"if [ $GRIND_TASK = a ]; then {SPEND_FOR_EVER}; fi; {WRITE_A_FILE}; {done}")

    first, second = (repo.json("run", "--no-review", flag) for _ in range(2))

    assert (repo.landed(), first["sessions"], second["sessions"]) == (["b"], 2, 0)
    assert flag.partition("=")[0] in second["waiting"][0]["reason"]
    assert "half.txt" in snapshotted(repo)


def test_an_agent_that_gives_its_cost_at_the_end_is_told_what_is_left(repo, claude):
    repo.commit({"TASKS.md": queue(*"abcd")})
    claude(f"{WRITE_A_FILE}; {result(2)}; exit")

    summary = repo.json("run", "--no-review", "--budget=5", "--task-budget=4")

    assert (summary["reason"], repo.landed(), allowances(repo)) == ("budget_spent", list("abc"), [4, 3, 1])


def test_idle_slots_hold_no_share_of_the_budget(repo, claude):
    repo.commit({"TASKS.md": queue("a")})
    claude(WRITE_A_FILE)

    repo.grind("run", "--no-review", "--budget=8", "-j4")

    assert (repo.landed(), allowances(repo)) == (["a"], [8])


def test_a_session_that_uses_up_its_share_is_never_given_a_smaller_one():
    meter = Meter(SimpleNamespace(budget=8, task_budget=0, jobs=4))
    assert [meter.reserve(slot, Usage(), lambda: 9) for slot in range(4)] == [2] * 4

    meter.add(0, Usage(cost_usd=2))
    meter.add(1, Usage(cost_usd=0.5))
    assert meter.reserve(0, Usage(), lambda: 9) == 0
    meter.add(2, Usage(cost_usd=0.5))
    meter.add(3, Usage(cost_usd=0.5))
    assert meter.reserve(0, Usage(), lambda: 9) == 4


def test_what_a_killed_session_had_spent_is_charged_to_its_task(repo, install, start):
    repo.commit({"TASKS.md": queue("a")})
    install("opencode", f"{STEP}; {STEP}; {HANG}")
    runner = start()
    memory = Path(repo.json("config")["folder"], "slots/0/memory.json")
    wait_until(lambda: "0.5" in memory.read_text().partition("cost_usd")[2][:8])
    runner.kill()
    runner.wait()

    summary = repo.json("run", "--task-budget=0.5")

    assert (summary["sessions"], repo.json("get", "a")["task"]["usage"]["cost_usd"]) == (0, 0.5)


def test_slots_are_never_promised_more_than_the_budget_together(repo, claude, start):
    repo.commit({"TASKS.md": queue("a", "b")})
    claude(f"""
        if [ $GRIND_TASK = a ]; then until test -e "$SCRATCH/spent"; do sleep 0.02; done; fi
        until test -e "$SCRATCH/a.implement.prompt"; do sleep 0.02; done
        {result(5, **OUT_OF_BUDGET)}; exit 1
    """)
    runner = start("--budget=10", "-j2", until=lambda: repo.json("get", "b")["task"]["sessions"])

    (repo.scratch / "spent").touch()

    assert (runner.wait(60), allowances(repo)) == (0, [5, 5])


def test_the_cost_of_a_session_that_we_end_is_counted(repo, claude, start):
    repo.commit({"TASKS.md": queue("a")})
    claude(f"""trap 'cat "$SCRATCH/sigint.events"; exit' INT; {HANG} & wait""")

    start().terminate()

    assert wait_until(lambda: repo.json("get", "a")["task"]["usage"]["cost_usd"]) == 0.000404
    assert attempts(repo, "a") == 0


def test_unknown_cost_is_not_zero_and_a_budget_that_cannot_hold_is_pointed_out(repo, notices):
    repo.commit({"TASKS.md": queue("a")})

    done = repo.grind("run", "--budget=5", *repo.agent())

    assert "cost unknown" in done.stdout
    assert "$5 for the run" in done.stderr
    assert "reports no cost" in done.stderr
    assert notices()[0]["COST_USD"] == ""


def test_a_silent_agent_is_ended_and_one_with_a_quiet_tool_is_not(repo, claude):
    repo.commit({"TASKS.md": queue("silent", "busy")})
    tool = emit(
        {"type": "assistant", "message": {"content": [{"type": "tool_use", "id": "1", "name": "Bash"}]}}
    )
    claude(f"""
        if [ $GRIND_TASK = silent ]; then
            until test -e "$SCRATCH/tool"; do echo; sleep 0.02; done
            trap 'touch "$SCRATCH/ended"; exit' INT TERM
            sleep 600 & wait
        fi
        {tool}; touch "$SCRATCH/tool"
        until test -e "$SCRATCH/ended"; do sleep 0.02; done
        {WRITE_A_FILE}
    """)

    repo.grind("run", "--no-review", "-j2", "--idle-timeout=2", "--max-attempts=1", code=3)

    assert repo.landed() == ["busy"]
    assert "silent for 2 s" in repo.json("get", "silent")["message"]


def test_a_cli_that_gives_its_result_and_stays_has_succeeded(repo, claude):
    repo.commit({"TASKS.md": queue("a")})
    claude(f"{WRITE_A_FILE}; {result(1)}; exec sleep 600")

    repo.grind("run", "--no-review")

    assert (repo.landed(), strays()) == (["a"], [])


def test_a_timeout_keeps_the_edits_is_noted_and_leaves_no_child(repo):
    repo.commit({"TASKS.md": queue("a")})
    log = repo.scratch / "run.log"
    work = f"if [ {SESSION} = 1 ]; then echo half > half.txt; {DETACH_A_CHILD} sleep 600; fi"

    repo.run("--max-session=2", f"--log={log}", work=work)

    assert (repo.read("half.txt"), strays()) == ("half\n", [])
    assert "making progress when it timed out" in log.read_text()


def test_no_child_of_a_session_or_check_survives_success_and_a_stranger_does(repo):
    repo.commit({"TASKS.md": queue("a")})
    with subprocess.Popen(["sleep", "601"]) as stranger:
        repo.run("--verify-command=setsid sleep 600 & true", work=f"{DETACH_A_CHILD}{WRITE_A_FILE}")
        left = stranger.poll(), strays()
        stranger.kill()

    assert (repo.landed(), left) == (["a"], (None, []))


def test_no_child_survives_ctrl_c(repo, start):
    repo.commit({"TASKS.md": queue("a")})
    runner = start(*repo.agent(DETACH_A_CHILD + HANG))

    runner.send_signal(signal.SIGINT)

    assert (runner.wait(60), strays()) == (130, [])


def test_a_full_disk_stops_the_run_before_any_session(repo, status):
    repo.commit({"TASKS.md": queue("a")})

    done = repo.grind("run", "--min-free-disk=999999999", *repo.agent(), code=1)

    assert "MiB of disk is free" in done.stderr
    assert (repo.sessions(), status()["current_phase"]) == ([], "failed")


def test_output_of_any_size_fills_neither_the_memory_nor_the_disk(repo, start, home):
    repo.commit({"TASKS.md": queue("a")})
    size = 300 << 20

    runner = start(*repo.agent(f"head -c {size} /dev/zero >&2; echo the end >&2; {HANG}"))

    assert psutil.Process(runner.pid).memory_info().rss < size / 2
    [transcript] = Path(repo.json("config")["folder"], "logs").rglob("*-implement.log")
    wait_until(lambda: tail(transcript, 8) == "the end\n")
    assert transcript.stat().st_size <= LARGEST_LOG
    assert b" bytes of output are left out]" in transcript.read_bytes()
    transcript.unlink()
