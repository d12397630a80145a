"""`verify`, `review`, `rework` and `merge`, on work that was done outside a run."""

import pytest

from tests.support.repo import Repo, queue

REJECT = (
    """echo '{"verdict": "changes_requested", "findings": [{"file": "a.txt", "message": "too short"}]}'"""
)


@pytest.fixture
def work(repo, tmp_path):
    repo.commit({"TASKS.md": queue("a"), "Makefile": "test:\n\t! grep broken a.txt\n"})
    repo.git("worktree", "add", "-qb", "work", tmp_path / "work")
    return Repo(tmp_path / "work")


def test_verify_runs_the_targets_command_on_the_work_as_it_is(repo, work):
    work.write({"a.txt": "broken\n", "Makefile": "test:\n\t! grep broken a.txt\n# edited\n"})
    work.grind("implemented", "a", "--unit")

    failed = work.json("verify", "a", code=1)
    work.write({"a.txt": "mended\n"})
    passed = work.json("verify", "a")

    assert (failed["state"], "broken" in failed["message"]) == ("fix_verification_failure", True)
    assert (passed["state"], passed["task"]["verification"].get("reported")) == ("commit", None)
    assert work.git("status", "--porcelain").split() == ["M", "Makefile", "??", "a.txt"]


def test_review_shows_the_verdict_and_only_asks_for_one_with_run(repo, work):
    work.commit({"a.txt": "text\n"})
    work.grind("implemented", "a", "--agent-review")
    repo.git("config", "grind.agentCommand", repo.agent(review=REJECT)[1])

    repo.grind("review", "a")
    assert repo.sessions() == []
    repo.grind("review", "--run", "a", code=None)

    assert (repo.state("a"), "+text" in repo.prompt("a", "review")) == ("fix_automated_review_findings", True)
    assert "too short" in repo.grind("review", "a").stdout


def test_rework_run_has_an_agent_fix_the_findings(repo, work):
    work.commit({"a.txt": "text\n"})
    work.grind("implemented", "a", "--agent-review")
    work.grind("implementation", "review", "agent", "rejected", "a", "--finding=a.txt=too short")

    repo.grind("rework", "--run", "a", *repo.agent("echo more >> a.txt"))

    assert (repo.sessions(), "too short" in repo.prompt("a", "fix")) == (["a fix", "a review"], True)
    assert "+text\n+more" in repo.prompt("a", "review")


def test_merge_is_refused_at_a_closed_gate_and_lands_once_it_is_open(repo, work):
    work.commit({"a.txt": "one\n"})
    work.commit({"a.txt": "two\n"})
    work.grind("implemented", "a", "--human-review")
    start = repo.git("rev-parse", "main")

    assert "git grind approve --id a" in repo.grind("merge", "a", code=1).stderr
    repo.grind("approve", "a")
    repo.grind("merge", "a")

    assert (repo.landed(), repo.git("rev-parse", "main~"), repo.read("a.txt")) == (["a"], start, "two\n")
    assert (repo.state("a"), "Do a" in repo.read("TASKS.md")) == ("completed", False)


def test_merge_from_the_works_own_worktree_lands_on_the_tasks_target(repo, work):
    work.commit({"a.txt": "one\n"})
    work.grind("implemented", "a")

    work.grind("merge", "a")

    assert repo.landed("main") == ["a"]


def test_merge_does_not_rely_on_a_reported_pass(repo, work):
    work.commit({"a.txt": "broken\n"})
    work.grind("implemented", "a", "--unit")
    work.grind("verified", "a", "--unit=ok")

    assert repo.grind("merge", "a", code=None).returncode

    assert (repo.landed(), repo.state("a")) == ([], "fix_verification_failure")


def test_merge_lands_no_edit_made_after_the_approval(repo, work):
    work.commit({"a.txt": "approved\n"})
    work.grind("implemented", "a", "--human-review")
    repo.grind("approve", "a")
    work.write({"a.txt": "slipped in\n"})

    repo.grind("merge", "a", code=None)

    assert "slipped in" not in repo.git("log", "-p", "main")
    assert work.read("a.txt") == "slipped in\n"
