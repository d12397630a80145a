"""`merge`: the landing train, called by hand."""

import json

import pytest

from tests.actions.calls import create
from tests.support.repo import APPROVE, queue


def ready(repo, *ids, **options):
    repo.commit({"TASKS.md": queue(*ids)})
    repo.run("--land=none", **options)


def rejection(**fields):
    return f"echo '{json.dumps({'verdict': 'changes_requested', 'summary': 'they clash', **fields})}'"


def test_a_merge_lands_one_task_on_the_new_tip_and_can_be_repeated(repo):
    ready(repo, "a", "b")
    tip = repo.commit({"since.txt": "x\n"})

    repo.grind("merge", "a", "--verify-command=test -e since.txt -a -e a.txt")

    assert (repo.landed(), repo.git("rev-parse", "main^"), repo.state("b")) == (["a"], tip, "merge")
    assert repo.json("merge", "a")["state"] == "completed" and repo.landed() == ["a"]


def test_a_merge_that_fails_verification_leaves_the_target_alone_unless_told_not_to_verify(repo):
    ready(repo, "a", "b")
    repo.git("config", "grind.verifyCommand", "! ls a.txt && ! ls b.txt")
    tip = repo.git("rev-parse", "main")

    assert repo.grind("merge", "a", *repo.agent("false"), code=None).returncode
    assert repo.git("rev-parse", "main") == tip
    repo.grind("merge", "b", "--no-verify")
    assert repo.landed() == ["b"]


@pytest.mark.parametrize("flag", ["--no-squash", "--squash"])
def test_a_merge_keeps_or_squashes_the_tasks_commits(repo, flag):
    id = create(repo, "--ready", title="Both steps")
    repo.git("switch", "-qc", "work")
    for number in "12":
        repo.commit({f"{number}.txt": f"{number}\n"}, f"Step {number}")
    repo.grind("implemented", id)
    repo.git("switch", "-q", "main")
    tip = repo.commit({"since.txt": "x\n"})

    repo.grind("merge", id, flag)

    subjects = repo.git("log", "--reverse", "--format=%s", f"{tip}..").splitlines()
    assert subjects == (["Step 1", "Step 2"] if flag == "--no-squash" else ["Both steps"])
    assert (repo.landed(), repo.read("1.txt"), repo.read("2.txt")) == ([id], "1\n", "2\n")


def test_only_force_goes_round_a_closed_gate_and_the_note_says_so(repo, monkeypatch):
    monkeypatch.setenv("TG_HUMAN_REVIEW", "true")
    ready(repo, "a")

    assert "human_review" in repo.grind("merge", "a", code=1).stderr
    repo.grind("merge", "a", "--force")

    assert repo.landed() == ["a"]
    assert "human" in repo.git("notes", "--ref=grind", "show")


def test_record_only_needs_proof_from_git_or_force(repo):
    ready(repo, "a")
    tip = repo.commit({"a.txt": "done another way\n"})

    assert "--force" in repo.grind("merge", "a", "--record-only", code=1).stderr
    shown = repo.json("merge", "a", "--record-only", "--force")

    assert shown["state"] == "completed"
    assert shown["task"]["landing"]["commit"] == repo.git("rev-parse", "main") == tip


def test_a_dry_run_shows_the_order_of_least_overlap_and_changes_nothing(repo):
    work = "case $GRIND_TASK in a) touch x y;; b) touch x;; c) touch y;; d) touch z;; esac"
    ready(repo, *"abcd", work=work)
    before = repo.git("for-each-ref")

    order = [task["id"] for task in repo.json("merge", "--all", "--dry-run")["order"]]

    assert (order, repo.git("for-each-ref")) == (list("dbca"), before)


def test_merging_all_reviews_the_combined_change_and_moves_the_target_once(repo):
    ready(repo, *"abc")
    moves = len(repo.git("reflog", "main").splitlines())

    summary = repo.json("merge", "--all", "--verify-command=true", *repo.agent("false", APPROVE))

    assert (repo.landed(), len(repo.git("reflog", "main").splitlines())) == (list("abc"), moves + 1)
    assert summary["sessions"] == 1
    assert all(f"{id}.txt" in repo.prompt("c", "review") for id in "abc")


def test_a_finding_on_the_combined_change_goes_to_the_task_that_owns_the_file(repo):
    ready(repo, *"abc")
    objection = rejection(findings=[{"file": "b.txt", "line": 1, "message": "clashes with a"}])
    review = f"if grep -qs done b.txt; then {objection}; else {APPROVE}; fi"

    repo.grind("merge", "--all", *repo.agent("echo mended > b.txt", review))

    assert (repo.landed(), repo.read("b.txt")) == (list("acb"), "mended\n")
    assert "clashes with a" in repo.prompt("b", "fix")


@pytest.mark.parametrize("review", ["echo looks fine", rejection()])
def test_a_combined_change_that_is_never_approved_does_not_land(repo, review):
    ready(repo, "a", "b")

    assert repo.grind("merge", "--all", *repo.agent("false", review), code=None).returncode

    assert len(repo.landed()) < 2


@pytest.mark.parametrize("flag", ["--force", "--record-only", "--no-squash", "--no-verify", "a"])
def test_merging_all_takes_no_shortcut(repo, flag):
    assert "--all takes no" in repo.grind("merge", "--all", flag, code=2).stderr
