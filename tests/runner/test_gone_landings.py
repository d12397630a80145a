"""Landings that are taken off the target, and those that only look so."""

import re

from gitstate.actions.gone import gone
from gitstate.actions.settle import refresh
from gitstate.actions.workspace import Workspace
from gitstate.views.board_view import BoardView
from tests.support.remotes import Hub
from tests.support.repo import APPROVE, queue


def gone_ids(repo):
    return [item["id"] for item in repo.json("status")["gone"]]


def test_a_landing_that_is_reset_away_shows_as_gone_and_lands_again_for_no_session(repo):
    start = repo.commit({"TASKS.md": queue("a", "b") + "  - **Blocked by**: a\n"})
    repo.run("--verify-command=true", review=APPROVE)
    sessions = repo.sessions()
    repo.git("reset", "-q", "--hard", start)

    status, task = repo.grind("status"), repo.json("get", "a")
    assert re.search(r"Gone: 2\n.*Do a.*\n +git grind merge --id a\n.*Do b", status.stdout)
    assert "reopen" not in status.stdout + status.stderr
    assert (task["task"]["gone"], task["commands"]) == (True, ["git grind merge --id a"])
    assert repo.grind("list", "--all").stdout.count("(gone from main)") == 2
    assert "git grind merge --id a" in repo.json("list")["notices"][0]
    with Workspace(repo.path) as workspace:
        row = BoardView(workspace).named("a")
    assert (row.is_gone, row.asks["command"]) == (True, "git grind merge --id a")
    assert "a, which is gone too" in repo.grind("merge", "b", code=1).stderr
    assert repo.json("merge", "a", "--dry-run")["order"][0]["id"] == "a"

    repo.grind("merge", "a", *repo.agent())
    repo.commit({"other.txt": "meanwhile\n"})
    assert gone_ids(repo) == ["b"]
    repo.grind("merge", "b", *repo.agent())

    assert (repo.landed(), gone_ids(repo), repo.sessions()) == (["a", "b"], [], sessions)
    assert "Do" not in repo.read("TASKS.md")


def test_rewritten_landings_are_not_gone_and_moving_forward_starts_no_git(repo, monkeypatch):
    start = repo.commit({"TASKS.md": queue("a", "b")})
    repo.run(work='echo "$GRIND_TASK" >> both.txt')
    landed, trace = repo.git("rev-parse", "HEAD"), repo.scratch / "trace"
    monkeypatch.setenv("GIT_TRACE", str(trace))

    def look():
        with Workspace(repo.path) as workspace:
            refresh(workspace)
            workspace.repository.tip("main")  # This starts the one reader that every command has.
            before = trace.read_text()
            return [task.id for task in gone(workspace).values()], trace.read_text().removeprefix(before)

    assert look() == ([], "")
    for number in range(20):
        repo.git("commit", "-q", "--allow-empty", "-m", f"Step {number}")
    assert look() == ([], "")

    repo.git("reset", "-q", "--hard", start)
    repo.commit({"other.txt": "first\n"})
    repo.git("cherry-pick", f"{start}..{landed}")
    assert look()[0] == []
    repo.git("reset", "-q", "--soft", "HEAD~2")
    repo.git("commit", "-qm", "Both at once")
    repo.commit({"both.txt": "edited later\n"})
    assert look()[0] == []
    repo.git("reset", "-q", "--hard", "HEAD~2")
    assert look()[0] == ["a", "b"]


def test_a_force_push_takes_a_landing_away_and_an_unpushed_one_is_not_gone(tmp_path):
    with Hub(tmp_path, {"TASKS.md": queue("a")}) as hub:
        first, second = hub.team(2)
        first.run()
        second.grind("sync")
        second.git("fetch", "-q", first.path, "main")  # It has the commit, and its branch never had.
        assert gone_ids(second) == []

        first.git("push", "-q")
        second.git("pull", "-q")
        second.git("reset", "-q", "--hard", "HEAD~")
        assert gone_ids(second) == []  # A pull would bring it back.
        second.git("push", "-q", "--force")
        assert gone_ids(second) == ["a"]

        second.grind("merge", "a", "--land=push")
        assert (hub.landed(), gone_ids(second), hub.sessions()) == (["a"], [], ["a implement"])
