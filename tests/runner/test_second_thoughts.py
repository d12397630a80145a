"""A person changes their mind about a task after a runner has begun on it."""

import signal
import time

import pytest

from tests.support.plans import part, planned
from tests.support.repo import APPROVE, WRITE_A_FILE, Repo, queue, wait_until

REJECT = """echo '{"verdict": "changes_requested", "findings": [{"file": "a.txt", "message": "No."}]}'"""
BOTH_IS_BAD = "--verify-command=! (test -e a.txt && test -e b.txt)"


def test_a_task_cannot_be_reopened_under_its_runner_and_so_lose_its_gates(repo):
    repo.commit({"TASKS.md": queue("a")})
    work = f'touch "$SCRATCH/began"; until test -e "$SCRATCH/go"; do sleep 0.02; done; {WRITE_A_FILE}'
    with repo.start("run", "--human-review", *repo.agent(work)) as run:
        wait_until((repo.scratch / "began").exists)
        run.send_signal(signal.SIGSTOP)
        try:
            repo.grind("abandoned", "a", "--reason=Again")
            refusal = repo.grind("reopen", "a", code=1).stderr
        finally:
            (repo.scratch / "go").touch()
            run.send_signal(signal.SIGCONT)

    assert ("being worked" in refusal, repo.landed()) == (True, [])


def test_a_killed_sessions_edits_do_not_replace_what_a_person_did_since(repo):
    repo.commit({"TASKS.md": queue("a")})
    with repo.start("run", *repo.agent('touch half.txt "$SCRATCH/began"; sleep 600')) as run:
        wait_until((repo.scratch / "began").exists)
        run.kill()
    Repo(repo.json("workspace", "prepare", "a")["task"]["worktree"]).commit({"hand.txt": "mine\n"})
    repo.grind("release", "a")

    said = repo.grind("run", *repo.agent()).stderr

    assert repo.read("hand.txt") == "mine\n"
    assert "half.txt" in repo.call("ls", said.partition("the edits in ")[2].partition(" could")[0]).stdout


@pytest.mark.parametrize("field", ["**Blocked**: ask legal", "**Blocked by**: b"])
def test_a_hold_that_is_added_during_a_session_keeps_the_task_from_landing(repo, field):
    others = "- [ ] Do b (@someone)\n  - **ID**: b\n"
    repo.commit({"TASKS.md": queue("a") + others})
    (repo.scratch / "edited").write_text(f"{queue('a')}  - {field}\n{others}")

    repo.run(work=f'{WRITE_A_FILE}; cp "$SCRATCH/edited" "$CHECKOUT/TASKS.md"')

    assert repo.landed() == []
    repo.write({"TASKS.md": queue("a") + others})
    repo.run()
    assert (repo.landed(), repo.sessions()) == (["a"], ["a implement"])


def test_a_new_title_is_a_new_request_where_nothing_else_describes_the_work(repo):
    repo.commit({"TASKS.md": queue("a")})
    made = repo.json("create", "--ready", "--title=Add billing")["task"]["id"]
    repo.run("--land=none")
    repo.write({"TASKS.md": queue("a").replace("Do a", "Remove billing")})
    repo.grind("edit", made, "--title=Remove billing")

    repo.run(work='echo removed > "$GRIND_TASK.txt"')

    assert (repo.read("a.txt"), repo.read(f"{made}.txt")) == ("removed\n", "removed\n")


def test_the_reviewer_is_told_what_a_person_decided(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.run(work="""echo '{"blocked": "which database?"}'""")
    repo.grind("unblocked", "a", "--reason=Use Postgres")
    repo.run("--human-review", review=APPROVE)
    repo.grind("implementation", "review", "human", "rejected", "a", "--reason=Show the currency")

    repo.run(work="echo euro > a.txt", review=APPROVE)

    assert [text in repo.prompt("a", "review") for text in ("Use Postgres", "Show the currency")] == [
        True
    ] * 2


def test_a_person_can_overrule_a_reviewer_and_the_note_says_so(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.run("--max-rework-attempts=0", review=REJECT, code=3)

    advice = repo.json("get", "a")["message"].partition("To overrule the reviewer: git grind ")[2]
    repo.grind(*advice.splitlines()[0].split())

    assert (repo.landed(), "Bypassed: agent_review" in repo.git("notes", "--ref=grind", "show")) == (
        ["a"],
        True,
    )


def test_merge_verifies_with_the_command_of_the_run_that_did_the_work(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    repo.run("--land=none", "--max-fix-attempts=0", BOTH_IS_BAD)
    repo.grind("merge", "a")

    repo.grind("merge", "b", *repo.agent("false"), code=None)

    assert (repo.landed(), repo.json("get", "b")["task"]["verification"]["passed"]) == (["a"], False)


def test_merge_reviews_on_request_and_does_not_bring_back_a_branch_that_is_gone(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.run("--land=none")
    repo.git("branch", "-m", "trunk")

    assert "1 more are for another branch" in repo.grind("merge", "--all").stdout
    assert "main, is gone" in repo.grind("merge", "a", code=1).stderr
    repo.grind("merge", "a", "--target=trunk", "--review", *repo.agent())
    assert (repo.landed("trunk"), repo.sessions()[-1]) == (["a"], "a review")


def test_a_forced_record_claims_no_evidence_for_the_commit(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.run("--land=none", "--verify-command=true")

    repo.grind("merge", "a", "--record-only", "--force")

    note = repo.git("notes", "--ref=grind", "show")
    assert ("git does not show" in note, "Verification" in note) == (True, False)


@pytest.mark.parametrize(
    ("command", "landed"), [("commit --amend -qm Reworded", ["b"]), ("revert --no-edit HEAD", ["a"])]
)
def test_a_dependant_starts_only_while_its_blockers_work_is_in_the_target(repo, command, landed):
    repo.commit({"TASKS.md": queue("a", "b") + "  - **Blocked by**: a\n"})
    repo.run("a")
    repo.git(*command.split())

    summary = repo.run()

    assert repo.landed() == landed
    assert all(item["reason"].endswith("git grind run b") for item in summary["waiting"])


def test_a_forced_merge_that_cannot_pass_ends(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    repo.run("--human-review", "--verify-command=! (test -e a.txt && test -e other)")
    repo.commit({"other": ""})
    repo.grind("queue", "stop", "b")

    repo.grind("merge", "a", "--force", *repo.agent(), code=3)
    repo.grind("merge", "b", "--force", code=1)

    assert (repo.state("a"), repo.landed()) == ("blocked", [])


def test_a_reviewer_can_be_overruled_on_a_plan_too(repo):
    id = planned(repo, part("one"))
    repo.run("--max-rework-attempts=1", work="echo more >> a.txt", review=REJECT, code=3)

    repo.grind("merge", id, "--force")

    assert repo.landed() == [id]


def test_merge_asks_for_a_check_that_it_cannot_know(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    repo.run("a", "--land=none", "--verify-command=test -e a.txt")
    repo.run("b", "--land=none", "--verify-command=true postgres://app:made-up-password@localhost/db")

    assert "different commands" in repo.grind("merge", "--all", code=1).stderr
    assert "held a credential" in repo.grind("merge", "b", code=1).stderr
    repo.grind("merge", "a")
    assert (repo.landed(), repo.state("b")) == (["a"], "merge")


def test_a_hold_that_is_added_during_the_last_check_is_heeded(repo):
    repo.commit({"TASKS.md": queue("a")})
    move = f'cd "$CHECKOUT"; touch moved; git add moved; git commit -qm Move; {APPROVE}'
    hold = f"! test -e moved || echo '  - **Blocked**: wait' >> '{repo.path}/TASKS.md'"

    repo.run(f"--verify-command={hold}", review=move)

    assert (repo.landed(), repo.json("get", "a")["task"]["hold"]) == ([], "blocked: wait")


def test_files_that_were_there_before_the_branch_are_not_the_tasks(repo, monkeypatch):
    repo.commit({"TASKS.md": queue("a")})
    repo.write({"notes.txt": "mine\n"})
    with monkeypatch.context() as later:
        later.setenv("GIT_COMMITTER_DATE", f"{int(time.time()) + 3600} +0000")
        repo.git("checkout", "-qb", "work")
    repo.commit({"a.txt": "done\n"})

    repo.grind("implemented", "a")
    repo.grind("merge", "a")

    assert repo.git("show", "--name-only", "--format=", "main").split() == ["TASKS.md", "a.txt"]
