"""TG_STATUS_FILE, as a supervisor written for taskgrind reads it."""

import os
from datetime import datetime

import pytest

from tests.overnight.scripts import UNTIL_RELEASED
from tests.support.repo import WRITE_A_FILE, queue, wait_until

ADVICE = {
    "leave it": "startup preflight running_session running_sweep session_complete cooldown git_sync"
    " git_sync_skipped queue_refilled network_restored",
    "idle": "queue_empty_wait blocked_wait",
    "degraded": "waiting_for_network",
    "ending": "queue_empty all_tasks_blocked deadline_expired audit_focus_blocked",
    "page": "failed",
}


def supervise(status):
    if status["current_phase"] == "complete":
        return "done" if status["last_session"]["result"] == "completed" else "inspect"
    [advice] = (advice for advice, phases in ADVICE.items() if status["current_phase"] in phases.split())
    return advice


def test_the_fields_during_and_after_a_run(repo, start, status):
    repo.commit({"TASKS.md": queue("a")})
    runner = start("2", "--model=opus", "--skill=ops", *repo.agent(f"{UNTIL_RELEASED}; {WRITE_A_FILE}"))
    during = status()
    (repo.scratch / "released").touch()
    runner.wait(60)
    after = status()

    assert (supervise(during), supervise(after)) == ("leave it", "done")
    assert 110 < during.pop("remaining_minutes") < 120
    for moment in during.pop("updated_at"), after["last_session"].pop("completed_at"):
        datetime.strptime(moment, "%Y-%m-%dT%H:%M:%S%z")
    assert during == {
        "repo": str(repo.path),
        "pid": runner.pid,
        "slot": 0,
        "backend": "command",
        "skill": "ops",
        "model": "opus",
        "session": 1,
        "current_phase": "running_session",
        "terminal_reason": None,
        "last_session": {
            "number": 0,
            "result": "none",
            "exit_code": None,
            "shipped": 0,
            "duration_seconds": 0,
            "completed_at": "",
        },
    }
    assert isinstance(after["last_session"].pop("duration_seconds"), int)
    assert after["last_session"] == {"number": 2, "result": "completed", "exit_code": 0, "shipped": 1}
    assert after["terminal_reason"] == "queue_empty"


@pytest.mark.parametrize(
    ("flag", "work", "advice", "result", "reason"),
    [
        ("--max-session=0.2", "sleep 600", "inspect", "timeout", "all_tasks_blocked"),
        ("--max-session=600", "exit 7", "inspect", "failure", "all_tasks_blocked"),
        ("--max-zero-ship=1", "true", "page", "completed", "stalled"),
        ("--time-limit=0.001", "true", "inspect", "none", "deadline_expired"),
    ],
)
def test_how_a_run_ended(repo, status, flag, work, advice, result, reason):
    repo.commit({"TASKS.md": queue("a")})

    repo.run(flag, "--max-attempts=1", work=work, code=None)

    last = status()
    assert (supervise(last), last["last_session"]["result"], last["terminal_reason"]) == (
        advice,
        result,
        reason,
    )


def test_a_reader_never_meets_half_a_file_or_an_unknown_phase(repo, start, status):
    repo.commit({"TASKS.md": queue(*"abcde")})
    runner, seen = start("-j2", *repo.agent(), until=lambda: status()["current_phase"]), set()

    while runner.poll() is None:
        seen.add(supervise(status()))

    assert seen - {"ending", "done"} == {"leave it"}


def test_a_run_that_waits_for_a_blocked_task_is_idle(repo, start, status):
    repo.commit({"TASKS.md": queue("a", "b") + "  - **Blocked**: until the vendor answers\n"})

    start("--watch", *repo.agent(), until=repo.landed)

    wait_until(lambda: status()["current_phase"] == "blocked_wait")
    assert supervise(status()) == "idle"


@pytest.mark.parametrize(("flag", "code"), [("--backend=nonesuch", 2), ("--budget=lots", 2), ("--resume", 1)])
def test_a_run_refused_before_it_starts_has_failed(repo, status, flag, code):
    repo.grind("run", flag, code=code)

    assert status()["current_phase"] == "failed"
    assert status()["last_session"]["result"] == "none"


def test_only_a_plain_file_is_replaced(repo):
    pipe, link, real = (repo.scratch / name for name in ("pipe", "link", "real"))
    os.mkfifo(pipe)
    link.symlink_to(real)

    refusal = repo.grind("run", f"--status-file={pipe}", *repo.agent(), code=1).stderr
    repo.run(f"--status-file={link}")

    assert ("not a plain file" in refusal, pipe.is_fifo()) == (True, True)
    assert (link.is_symlink(), "complete" in real.read_text()) == (True, True)
