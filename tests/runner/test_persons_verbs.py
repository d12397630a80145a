"""`answer`, `reject`, `revert`, `open`, and `plan` on a blocked task."""

import json
import os

from tests.support.repo import WRITE_A_FILE, queue

NO_BAD_FILE = "--verify-command", "test ! -e bad.txt"


def test_answer_and_reject_reach_the_agent_and_are_a_persons(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.run(work="""echo '{"blocked": "which database?"}'""")
    in_session = os.environ | {"GRIND_TASK": "a"}
    for verb in ("answer", "a", "mine"), ("reject", "a", "--reason", "no"), ("revert", "a"), ("open", "a"):
        assert "only a person" in repo.grind(*verb, env=in_session, code=1).stderr
    repo.grind("answer", "a", code=2)
    assert repo.json("answer", "--id", "a", "use", "SQLite")["state"] == "implement"
    assert "only a blocked task" in repo.grind("answer", "a", "again", code=1).stderr

    repo.run("--land", "none")
    assert "use SQLite" in repo.prompt("a", "implement")
    sent_back = repo.json("reject", "a", "--reason", "it is too terse")
    assert sent_back["state"] == "fix_human_review_findings"
    assert sent_back["message"].endswith("To go on: git grind run")
    repo.run(work="echo more >> a.txt")
    assert "it is too terse" in repo.prompt("a", "fix")
    assert (repo.state("a"), repo.landed()) == ("human_review", [])


def test_revert_is_verified_names_dependants_and_redoes(repo):
    repo.commit({"TASKS.md": queue("a", "b") + "  - **Blocked by**: a\n- [ ] Do c\n  - **ID**: c\n"})
    repo.run("--verify-command", "true")
    tip, sessions = repo.commit({"c.txt": "edited\n"}), repo.sessions()

    assert "c.txt" in repo.grind("revert", "c", code=1).stderr
    failed = repo.json("revert", "a", "--redo", "--verify-command", "test -e a.txt", code=1)
    assert (failed["state"], repo.state("a"), repo.git("rev-parse", "main")) == ("blocked", "completed", tip)

    repo.git("config", "grind.humanReview", "true")
    done = repo.json("revert", "a", "--redo", "--reason", "it broke the login")
    repo.git("config", "--unset", "grind.humanReview")
    assert (done["task"]["id"], done["state"], done["dependants"]) == ("a", "implement", ["b"])
    assert done["revert"]["commit"] == repo.git("rev-parse", "main")
    assert repo.git("diff", "--name-status", tip, "main") == "D\ta.txt"
    assert "it broke the login\n\nThis reverts commit" in repo.git("log", "-1", "--format=%B")
    assert "Verification: passed (true)" in repo.git("notes", "--ref=grind", "show", "main")
    assert (repo.sessions(), repo.git("status", "--porcelain")) == (sessions, "")
    assert [x["task"]["id"] for x in repo.json("list")["tasks"]] == ["a"]
    assert "has not landed" in repo.grind("revert", "a", code=1).stderr

    repo.run(work="echo better > a.txt")
    assert repo.read("a.txt") == "better\n"
    assert "it broke the login" in repo.prompt("a", "implement")
    repo.grind("revert", "a")
    tip = repo.git("rev-parse", "main")
    assert repo.json("revert", "a")["revert"]["commit"] == tip == repo.git("rev-parse", "main")
    assert not (repo.path / "a.txt").exists()


def test_a_revert_takes_back_every_slice_and_the_tests_that_came_with_them(repo):
    repo.commit({"TASKS.md": queue("a")})
    slices = [{"id": id, "title": id, "goal": id} for id in ("code", "test")]
    repo.grind("plan", "a", "--file", "-", input=json.dumps({"summary": "In parts", "slices": slices}))
    work = """
        if [ "$GRIND_SLICE" = code ]; then touch feature
        else mkdir tests; echo 'test -e feature' > tests/test_a.sh; fi
    """
    check = 'for t in tests/*.sh; do test ! -e "$t" || sh "$t" || exit 1; done'
    repo.run("--no-squash", "--verify-command", check, work=work)

    repo.grind("revert", "a")
    assert repo.git("ls-files").split() == ["README.md", "TASKS.md"]
    assert repo.git("log", "-1", "--format=%s") == 'Revert "Do a"'
    note = repo.git("notes", "--ref=grind", "show", "main")
    assert "Verification: passed" in note and "Weakened" not in note


def test_work_that_is_mended_by_hand_is_verified_before_any_session(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    repo.git("config", "grind.setup", "echo installed > dependency; echo touched >> README.md")
    repo.run(*NO_BAD_FILE, "--max-fix-attempts", "0", work=f"{WRITE_A_FILE}; touch bad.txt", code=3)
    sessions, shell = repo.sessions(), os.environ | {"SHELL": "/bin/sh"}

    repo.grind("open", "a", input="true\n", env=shell)
    assert "mended" not in [item["kind"] for item in repo.json("get", "a")["task"]["history"]]
    opened = repo.grind("open", "a", input="cat dependency a.txt; rm bad.txt\n", env=shell)
    assert opened.stdout.startswith("installed\ndone\n")
    assert repo.json("unblocked", "a", "--reason", "mended")["state"] == "verify"

    worktree = repo.json("workspace", "prepare", "b")["task"]["worktree"]
    repo.call("sh", "-c", "git rm -qf bad.txt && git commit -qm Mend", cwd=worktree)
    repo.grind("answer", "b", "mended")
    repo.grind("release", "b")

    repo.run(*NO_BAD_FILE)
    assert (sorted(repo.landed()), repo.sessions()) == (["a", "b"], sessions)
    assert repo.git("ls-files").split() == ["README.md", "TASKS.md", "a.txt", "b.txt"]
    assert repo.read("README.md") == "A project.\n"


def test_a_blocked_task_is_planned_afresh(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    repo.run(*NO_BAD_FILE, "--max-fix-attempts", "0", work="touch bad.txt", code=3)
    plan = json.dumps({"summary": "In parts", "slices": [{"id": "one", "title": "One", "goal": "Do it"}]})

    repo.grind(
        "plan", "b", "--file", "-", input=plan.replace('"goal"', '"depends_on": ["x"], "goal"'), code=1
    )
    assert repo.state("b") == "blocked"
    assert repo.json("plan", "b", "--file", "-", input=plan)["state"] == "implement"
    assert repo.json("plan", "a", *repo.agent(f"echo '{plan}'"))["state"] == "implement"
    assert "test ! -e bad.txt" in repo.prompt("a", "plan")

    repo.run(*NO_BAD_FILE, "--max-fix-attempts", "0")
    assert sorted(repo.landed()) == ["a", "b"]
