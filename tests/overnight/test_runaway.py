"""What bounds a run that was given no limit: the default budget, and a time on the clock."""

import json
import math
import re
import sqlite3
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from gitstate.actions.workspace import Workspace
from gitstate.model.usage import Usage
from gitstate.runner.configuring import read_config
from gitstate.runner.context import Run
from gitstate.runner.oversight.daily_budget import WINDOW, DailyBudget
from gitstate.runner.oversight.deadline import next_moment
from gitstate.runner.resuming import RunSnapshot, restore, resumable
from tests.overnight.scripts import HANG, emit, output, result
from tests.support.repo import WRITE_A_FILE, queue, wait_until


def folder_of(repo):
    with Workspace(repo.path) as workspace:
        return Path(workspace.folder)


def age_spending(folder, seconds):
    with closing(sqlite3.connect(folder / "spending.db")) as ledger, ledger:
        ledger.execute("UPDATE sessions SET at = ?", (time.time() - seconds,))


def test_an_inherited_key_has_a_budget_over_all_runs_and_a_subscription_has_none(repo, claude, monkeypatch):
    repo.commit({"TASKS.md": queue(*"abcdef")})
    claude(f"{WRITE_A_FILE}; {result(25)}; exit")
    login = {"apiProvider": "firstParty", "authMethod": "claude.ai"}
    (repo.scratch / "auth-status").write_text(json.dumps(login))

    subscribed = repo.grind("run", "--no-review", "a", "b")
    assert "no spending limit" in subscribed.stderr
    assert (repo.scratch / "asked").read_text() == "\n"

    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    first = repo.grind("run", "--no-review", "c")
    assert "$50 in any 24 hours ($0.00 spent)" in first.stderr
    second = repo.json("run", "--no-review")
    assert (second["reason"], repo.landed()) == ("budget_spent", list("abcd"))
    assert re.search(r"free at \w+ \d\d:\d\d.*--budget USD", second["message"])
    assert re.findall(r"--max-budget-usd (\d+)", (repo.scratch / "arguments").read_text()) == ["25", "12"]
    assert "($50.00 spent)" in repo.grind("doctor", code=None).stdout

    repo.grind("run", "--no-review", "--budget=0")
    assert repo.landed() == list("abcdef")


def test_a_killed_runs_tokens_count_and_a_watching_run_waits_for_the_window(repo, install, start):
    repo.commit({"TASKS.md": queue("a")})
    step = emit({"type": "step_finish", "part": {"reason": "tool-calls", "tokens": {"input": 6_000_000}}})
    done = emit({"type": "step_finish", "part": {"reason": "stop"}})
    install("opencode", f"{step}; {HANG}")
    budget = DailyBudget(folder_of(repo), applies=True)
    killed = start()
    wait_until(lambda: "6,000,000 tokens spent" in budget.describe(in_dollars=False))
    killed.kill()
    killed.wait()

    summary = repo.json("run")
    assert (summary["reason"], summary["sessions"]) == ("budget_spent", 1)

    install("opencode", f"{WRITE_A_FILE}; {done}")
    waiting = start("--watch", "--no-review", until=lambda: "waiting: the default budget" in output(repo))
    assert "begins to free at" in repo.grind("status").stdout
    age_spending(folder_of(repo), WINDOW)
    wait_until(repo.landed)
    assert waiting.poll() is None


def test_a_budget_in_dollars_leaves_the_default_for_an_agent_with_no_prices(repo, install, monkeypatch):
    repo.commit({"TASKS.md": queue("a")})
    install("gemini", WRITE_A_FILE)
    monkeypatch.setenv("GEMINI_API_KEY", "made-up-key")
    budget = DailyBudget(folder_of(repo), applies=True)
    budget.charge(budget.begin()[0], Usage(input_tokens=10_000_000), is_over=True)

    summary = repo.json("run", "--budget=10")

    assert (summary["reason"], summary["sessions"]) == ("budget_spent", 0)
    assert "default budget" not in repo.grind("run", "--dry-run", "--token-budget=5000").stdout


def test_sessions_under_way_are_never_promised_more_than_is_left(tmp_path):
    one, other = DailyBudget(tmp_path, applies=True), DailyBudget(tmp_path, applies=True)
    begun = []
    while session := (one, other)[len(begun) % 2].begin(most=math.inf, slots=2):
        begun.append(session)
    assert len(begun) > 2
    assert 49 <= sum(share for _, share in begun) <= 50

    for number, _ in begun:
        one.charge(number, Usage(cost_usd=1), is_over=True)
    assert other.begin(most=3)[1] == 3


@pytest.fixture
def new_york():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("now", "clock", "expected"),
    [
        ("2027-01-04T06:00-05:00", (7, 0), "2027-01-04T07:00-05:00"),
        ("2027-01-04T07:00-05:00", (7, 0), "2027-01-05T07:00-05:00"),
        ("2027-03-13T23:00-05:00", (7, 0), "2027-03-14T07:00-04:00"),
        ("2027-03-13T23:00-05:00", (2, 30), "2027-03-14T03:30-04:00"),
        ("2027-11-06T23:00-04:00", (7, 0), "2027-11-07T07:00-05:00"),
        ("2027-11-06T23:00-04:00", (1, 30), "2027-11-07T01:30-04:00"),
        ("2027-11-07T01:45-04:00", (1, 30), "2027-11-07T01:30-05:00"),
    ],
)
def test_until_is_the_next_time_that_the_local_clock_shows_it(new_york, now, clock, expected):
    moment = next_moment(*clock, datetime.fromisoformat(now).timestamp())

    assert moment == datetime.fromisoformat(expected).timestamp()


def test_no_wait_and_no_resume_moves_until(repo):
    clock = time.strftime("%H:%M", time.localtime(time.time() + 20 * 3600))
    with Workspace(repo.path, {"until": clock, "time_limit": "1h"}) as workspace:
        run = Run(workspace, read_config(workspace))
        assert run.control.deadline == run.control.started + 3600
        run.control.extend(30 * 3600)
        assert run.control.deadline == run.control.until
    with Workspace(repo.path, {"until": clock}) as workspace:
        run = Run(workspace, read_config(workspace))
        assert run.control.deadline == run.control.until > run.control.started + 18 * 3600
        run.tally.slots, run.updates.listeners = [0], [RunSnapshot(run, []).listen]
        run.enter("starting")
    with Workspace(repo.path) as workspace:
        resumed = Run(workspace, read_config(workspace))
        restore(resumed, resumable(workspace, {}))
        resumed.control.extend(3600)
        assert resumed.control.deadline == run.control.until

        resumed.control.deadline = resumed.control.until = time.time() + 0.05
        resumed.control.wait(3600)
        assert resumed.control.ending.reason == "deadline_expired"

    shown = repo.json("run", "--dry-run", f"--until={clock}")["settings"]["limits"]
    assert re.search(rf"; until \w+ {clock}$", shown)
    assert "24-hour clock" in repo.grind("run", "--until=7pm", code=2).stderr
