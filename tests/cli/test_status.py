from tests.cli.terminal import terminal
from tests.support.history import fill
from tests.support.repo import queue


def reverted(repo):
    return [task["id"] for task in repo.json("status")["reverted"]]


def test_it_says_what_landed_and_what_needs_a_person_and_never_that_unknown_cost_is_zero(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    ask = """printf '%s' '{"blocked": "which \\u001b[2Jdatabase?"}'"""
    repo.run(work=f"if [ $GRIND_TASK = b ]; then {ask}; else echo done > a.txt; fi", code=None)
    for flags in (), ("--md",):
        text = repo.grind("status", *flags).stdout
        assert "Do a" in text and "which database?" in text and "git grind answer --id b" in text
        assert "unknown" in text and "$" not in text and "\x1b" not in text
    assert repo.json("status")["last_day"] == {"landed": 1, "cost_usd": None, "unpriced": 1}


def test_a_revert_is_flagged_for_as_long_as_it_stands(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.run()
    assert reverted(repo) == []
    repo.git("revert", "--no-edit", "HEAD")
    assert "git grind reopen --id a" in repo.grind("status").stdout
    assert repo.json("status")["landed"][0]["reverted"]
    repo.git("revert", "--no-edit", "HEAD")
    assert reverted(repo) == []
    repo.git("reset", "--hard", "HEAD~")
    assert reverted(repo) == ["a"]
    repo.git("reset", "--hard", "HEAD~")
    assert reverted(repo) == []


def test_a_revert_is_seen_after_a_rebase_and_forgotten_once_the_task_lands_again(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.run()
    repo.git("commit", "--amend", "--no-edit", "--date=2020-01-01")
    repo.git("revert", "--no-edit", "HEAD")
    assert reverted(repo) == ["a"]
    repo.grind("reopen", "a")
    assert reverted(repo) == []
    repo.run()
    assert (repo.state("a"), reverted(repo)) == ("completed", [])


def test_a_busy_queue_fits_one_screen(repo):
    fill(repo.path, 40)
    repo.commit({"TASKS.md": queue(*"uvwxyz")})
    repo.run(*"uvwxyz", work="""echo '{"blocked": "ask"}'""", code=None)
    with terminal(repo.path) as window:
        window.type("git grind status", "Enter")
        screen = window.wait_for("Spent: $")
    assert "Landed: " in screen and "Needs you: 9" in screen and "more: git grind list" in screen


def test_finished_work_that_waits_for_merge_is_not_called_ready(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    repo.run("--land=none")
    assert "2 open, 0 ready, 2 waiting to land: git grind merge --all" in repo.grind("status").stdout


def test_a_queue_that_can_never_move_says_why(repo):
    waiting = queue("a") + "  - **Blocked by**: b\n- [ ] Do b\n  - **ID**: b\n  - **Blocked by**: a\n"
    repo.commit({"TASKS.md": waiting})
    cycle = "waits for itself in a cycle, a -> b -> a. Remove one of these blockers"
    status = repo.json("status")
    assert ([need["reason"] for need in status["needs_you"]], status["needs_you_total"]) == ([cycle], 1)
    assert repo.run()["notices"] == [f"a {cycle}"]
    repo.grind("abandoned", "a", "--reason", "Not needed")
    [need] = repo.json("status")["needs_you"]
    assert (need["id"], "abandoned" in need["reason"], need["command"]) == (
        "b",
        True,
        "git grind reopen --id a",
    )


def test_a_run_warns_of_a_cycle_at_its_start_though_other_tasks_are_ready(repo):
    repo.commit({"TASKS.md": queue("a", "b") + "  - **Blocked by**: b\n"})

    said = repo.grind("run", *repo.agent()).stderr

    assert said.index("in a cycle") < said.index("implementing")


def test_landings_in_one_second_are_latest_first(repo):
    repo.commit({"TASKS.md": queue(*"abcd")})
    repo.run()
    assert [task["id"] for task in repo.json("status")["landed"]] == list("dcba")
