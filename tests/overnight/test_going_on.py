"""A run that has ended, or waits: what it tells a person, and what carries over to the next."""

import shlex

import pytest

from tests.overnight.scripts import HANG, usage_limit
from tests.support.repo import WRITE_A_FILE, queue, wait_until


def test_the_next_command_keeps_the_target_and_the_gates(repo):
    repo.commit({"TASKS.md": queue("a", "b", "c")})
    summary = repo.run("--max-tasks=1", "--target=night", "--verify-command=test -e a.txt", "a", "b")

    repo.grind(*shlex.split(summary["next"])[2:])

    assert (repo.landed("night"), repo.landed()) == (["a", "b"], [])
    assert "passed (test -e a.txt)" in repo.git("notes", "--ref=grind", "show", "night")


@pytest.mark.parametrize("limit", ["--max-tasks=2", "--max-slices=2"])
def test_resume_keeps_the_count_and_is_not_turned_by_a_variable(repo, start, monkeypatch, limit):
    repo.commit({"TASKS.md": queue("a", "b", "c")})
    work = f'if [ $GRIND_TASK = b ] && ! test -e "$SCRATCH/hanging"; then {HANG}; fi; {WRITE_A_FILE}'
    runner = start(limit, *repo.agent(work))
    runner.terminate()
    runner.wait()
    monkeypatch.setenv("TG_REVIEW", "0")

    repo.grind("run", "--resume")

    assert (repo.landed(), repo.sessions()[-1]) == (["a", "b"], "b review")


def test_resume_passes_over_a_named_task_that_was_pruned(repo, start):
    repo.commit({"TASKS.md": queue("a", "b", "c")})
    work = f'if [ $GRIND_TASK = b ] && ! test -e "$SCRATCH/hanging"; then {HANG}; fi; {WRITE_A_FILE}'
    runner = start("a", "b", *repo.agent(work))
    runner.terminate()
    runner.wait()
    repo.grind("prune")

    repo.grind("run", "--resume")

    assert repo.landed() == ["a", "b"]


def test_the_limit_on_slices_holds_for_all_slots_together(repo):
    repo.commit({"TASKS.md": queue(*"abcd")})

    summary = repo.run("--max-slices=1", "-j4")

    assert (len(repo.landed()), summary["sessions"], summary["reason"]) == (1, 1, "max_slices")


def test_another_model_of_the_backend_serves_while_one_is_at_its_limit(repo, claude):
    repo.commit({"TASKS.md": queue("a")})
    claude(f"if [ $GRIND_MODEL = opus ]; then {usage_limit(7 * 86400)}\nfi; {WRITE_A_FILE}")

    repo.grind("run", "--no-review", "--model=opus", "--fallback=claude-code:haiku")

    assert repo.landed() == ["a"]


def test_status_and_monitor_say_what_a_run_waits_for(repo, claude, start):
    repo.commit({"TASKS.md": queue("a")})
    claude(usage_limit(3600))
    runner = start(until=lambda: "(usage limit)" in repo.grind("status").stdout)

    assert "a run waits until" in repo.grind("monitor").stdout
    runner.kill()
    runner.wait()
    repo.grind("steer", "--pause")
    assert repo.json("status")["upkeep"] == ["runs are paused; go on with: git grind steer --continue"]


def test_status_tells_of_a_failed_run_until_the_next_one(repo, claude):
    repo.commit({"TASKS.md": queue("a")})
    claude("replay 404")
    repo.grind("run", code=1)

    [said] = repo.json("status")["upkeep"]

    assert said.startswith("the last run failed") and said.endswith("git grind run --resume")
    repo.run()
    assert repo.json("status")["upkeep"] == []


def test_a_run_that_fails_its_first_checks_notifies(repo, notices):
    repo.grind("run", *repo.agent(), "--review-backend=codex", code=1)

    assert [notice["REASON"] for notice in notices()] == ["failed"]


def test_a_watching_run_takes_a_task_whose_entry_was_mended(repo, start):
    repo.commit({"TASKS.md": queue("a") + "  - **Backend**: codex\n"})
    start("--watch", *repo.agent(), until=lambda: repo.json("status")["needs_you_total"])

    repo.write({"TASKS.md": queue("a")})

    assert wait_until(repo.landed) == ["a"]
