"""From a queue to commits on the user's branch."""

import pytest

from tests.support.repo import WRITE_A_FILE, queue


def test_each_task_lands_as_one_commit_with_its_evidence(repo):
    repo.commit({"TASKS.md": queue("a", "b"), "Makefile": "test:\n\ttrue\n"})

    summary = repo.run()

    assert (summary["reason"], summary["remaining"], summary["sessions"]) == ("queue_empty", 0, 2)
    assert repo.git("log", "-2", "--format=%s").splitlines() == ["Do b", "Do a"]
    assert repo.landed() == ["a", "b"]
    assert repo.git("show", "--name-only", "--format=", "HEAD~").split() == ["TASKS.md", "a.txt"]
    assert repo.git("show", "HEAD~:TASKS.md") == queue("b").strip()
    assert "Verification: passed (make test)" in repo.git("notes", "--ref=grind", "show", "HEAD")
    assert repo.git("status", "--porcelain") == ""
    assert repo.git("for-each-ref", "refs/grind/locks", "refs/grind-private/work") == ""
    assert repo.git("branch", "--format=%(refname:short)") == "main"


def test_order_is_priority_then_tasks_unblocked_then_file_order(repo):
    tasks = (
        "## P1\n- [ ] plain\n  - **ID**: plain\n- [ ] key\n  - **ID**: key\n"
        "## P0\n- [ ] after\n  - **ID**: after\n  - **Blocked by**: key\n- [ ] urgent\n  - **ID**: urgent\n"
    )
    repo.commit({"TASKS.md": tasks})

    repo.run(work=f'[ "$GRIND_TASK" != after ] || test -e key.txt || exit 1; {WRITE_A_FILE}')

    assert repo.landed() == ["urgent", "key", "after", "plain"]


@pytest.mark.parametrize("work", ["true", "sed -i.bak '/Do a/,+1d' TASKS.md; rm TASKS.md.bak"])
def test_an_agent_that_does_nothing_or_only_removes_its_block_spends_an_attempt(repo, work):
    tip = repo.commit({"TASKS.md": queue("a")})

    repo.run("--max-attempts=1", work=work, code=3)

    task = repo.json("get", "a")
    assert (task["state"], task["task"]["attempts"]) == ("blocked", 1)
    assert (repo.git("rev-parse", "main"), repo.read("TASKS.md")) == (tip, queue("a"))


def test_an_agent_that_cannot_commit_has_its_edits_committed(repo):
    repo.commit({"TASKS.md": queue("a")})
    work = f'{WRITE_A_FILE}; touch "$(git rev-parse --git-dir)/index.lock"; ! git commit -qam mine'

    repo.run("--verify-command=test -e a.txt", work=work)

    assert (repo.landed(), repo.read("a.txt")) == (["a"], "done\n")


def test_commits_that_the_agent_made_are_accepted(repo):
    start = repo.commit({"TASKS.md": queue("a")})
    work = """
        git checkout -qb mine
        for name in one two; do echo $name > $name; git add $name; git commit -qm $name; done
        echo three > three
    """

    repo.run(work=work)

    assert repo.git("rev-parse", "main~") == start
    assert [repo.read(name) for name in ("one", "two", "three")] == ["one\n", "two\n", "three\n"]


def test_renames_modes_links_and_odd_names_land(repo):
    repo.commit({"TASKS.md": queue("a"), "old": "text\n", "file-then-folder": "x\n"})
    work = """
        git mv old new; mkdir bin; echo true > bin/tool; chmod +x bin/tool; ln -s new link
        rm file-then-folder; mkdir file-then-folder; echo y > file-then-folder/inner
        echo x > ./-rf; echo x > ':(top)*'; echo x > 'é b'
    """

    repo.run(work=work)

    entries = repo.git("ls-tree", "-rz", "main").strip("\0").split("\0")
    modes = {entry.partition("\t")[2]: entry[:6] for entry in entries}
    plain = ("README.md", "TASKS.md", "new", "file-then-folder/inner", "-rf", ":(top)*", "é b")
    assert modes == dict.fromkeys(plain, "100644") | {"bin/tool": "100755", "link": "120000"}


def test_a_task_that_always_fails_is_blocked_and_the_others_go_on(repo):
    repo.commit({"TASKS.md": queue("bad", "good") + "- [ ] Later\n  - **Blocked by**: bad\n"})
    work = f'[ "$GRIND_TASK" = good ] || {{ echo it broke >&2; exit 1; }}; {WRITE_A_FILE}'

    summary = repo.run(work=work, code=3)

    assert repo.sessions() == ["bad implement"] * 3 + ["good implement"]
    assert (summary["reason"], repo.landed()) == ("all_tasks_blocked", ["good"])
    blocked, dependant = summary["waiting"]
    assert "it broke" in blocked["reason"]
    assert "bad" in dependant["reason"]
    assert summary["next"].startswith("git grind answer --id bad")

    assert repo.run(work=work)["sessions"] == 0
    repo.grind("unblocked", "bad", "--reason=mended", "--rounds=1")
    assert repo.run(work=work, code=3)["sessions"] == 1


def test_an_agent_that_says_it_is_blocked_spends_no_attempt(repo):
    repo.commit({"TASKS.md": queue("a")})

    repo.run(work="""echo half > half.txt; echo '{"blocked": "which database?"}'""")

    task = repo.json("get", "a")
    assert (task["state"], task["task"]["attempts"]) == ("blocked", 0)
    assert "which database?" in task["message"]
    repo.grind("unblocked", "a", "--reason=use postgres")
    repo.run()
    assert (repo.read("half.txt"), repo.landed()) == ("half\n", ["a"])


def test_the_session_after_an_unblock_is_told_the_persons_answer(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.run(work="""echo '{"blocked": "which database?"}'""")

    repo.grind("unblocked", "a", "--reason=use postgres")
    repo.run()

    assert "use postgres" in repo.prompt("a", "implement")


def test_a_landed_task_that_is_reverted_and_reopened_runs_again(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.run()
    repo.git("revert", "--no-edit", "HEAD")

    summary = repo.run()
    assert summary["sessions"] == 0
    assert "git grind reopen --id a" in summary["notices"][0]

    assert repo.json("reopen", "a")["state"] == "implement"
    repo.run()
    assert (repo.landed(), repo.read("a.txt"), repo.state("a")) == (["a", "a"], "done\n", "completed")
    assert "Do a" not in repo.read("TASKS.md")


def test_a_created_task_lands_without_a_queue_file(repo):
    id = repo.json("create", "--ready", "--title=Add a file", "--description=Call it anything")["task"]["id"]

    repo.run()

    assert repo.landed() == [id]
    assert "Call it anything" in repo.prompt(id, "implement")
    assert not (repo.path / "TASKS.md").exists()


DEPENDENT = queue("a", "b") + "  - **Blocked by**: a\n"


def test_a_dependant_waits_when_its_dependency_was_dropped_from_the_branch(repo):
    repo.commit({"TASKS.md": DEPENDENT})
    repo.grind("claim", repo.json("create", "--title=Some other open task")["task"]["id"])
    repo.run("--max-tasks=1")
    repo.git("reset", "--hard", "HEAD~")

    summary = repo.run()

    assert repo.sessions() == ["a implement"]
    assert any(item["id"] == "b" and "waits for a" in item["reason"] for item in summary["waiting"])


def test_a_dependant_starts_after_its_dependency_was_reworded(repo):
    repo.commit({"TASKS.md": DEPENDENT})
    repo.run("--max-tasks=1")
    repo.git("commit", "--amend", "-qm", "A better subject\n\nGrind-Task: a")

    repo.run()

    assert repo.landed() == ["a", "b"]


def test_a_session_can_move_the_target_only_in_a_lent_checkout_and_that_stops_the_run(repo):
    repo.commit({"TASKS.md": queue("a", "b", "c")})
    work = f"{WRITE_A_FILE}; git add .; git commit -qm mine; git update-ref refs/heads/main HEAD"

    repo.run("a", "--sandbox=off", work=work)

    assert repo.git("log", "--format=%s").split("\n") == ["Do a", "Change", "Start"]
    summary = repo.run("--execution-mode=current", work=work, code=1)
    assert (summary["reason"], summary["landed"]) == ("target_moved", [])
    assert repo.sessions() == ["a implement", "b implement"]
