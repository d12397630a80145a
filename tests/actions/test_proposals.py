"""What a session wants done waits for a person, and so does a person's file in a worktree."""

import json
from pathlib import Path

import pytest

from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.views.board_view import BoardView
from tests.actions.calls import perform
from tests.support.repo import queue


def test_a_session_can_only_propose_work_and_a_person_accepts_it(repo, monkeypatch):
    repo.commit({"TASKS.md": queue("a")})
    plan = json.dumps({"summary": "s", "slices": [{"id": "s", "title": "t", "goal": "g"}]})
    with monkeypatch.context() as session:
        session.setenv("GRIND_TASK", "a")
        id = perform(repo, "create", title="More", ready=True)["task"]["id"]
        for words in ("accept", "queue add --ready", "note run", "plan", "plan --file -"):
            assert "only a person" in repo.grind(*words.split(), id, input=plan, code=1).stderr
        session.setenv("GRIND_ROLE", "sweep")
        swept = perform(repo, "create", title="Found", ready=True)
        assert swept["state"] == "implement"
    command = f"git grind accept --id {id}"

    done = repo.grind("run", "--no-review", *repo.agent())

    assert set(repo.landed()) == {"a", swept["task"]["id"]}
    assert command in done.stdout
    assert command in repo.grind("status").stdout
    [shown] = repo.json("status")["proposals"]
    assert (shown["title"], shown["proposed_by"], shown["command"]) == ("More", "a", command)
    with Workspace(repo.path) as workspace:
        assert BoardView(workspace).named(id).asks["command"] == command
    assert repo.json("accept", id)["state"] == "implement"
    with pytest.raises(GrindError, match="only a proposal"):
        perform(repo, "accept", id=id)


def test_cleanup_keeps_a_persons_ignored_file_but_not_build_output(repo):
    repo.commit({"TASKS.md": queue("a"), ".gitignore": "*.local\ndist/\n", "package.json": "{}"})
    worktree = Path(perform(repo, "workspace prepare", id="a")["task"]["worktree"])
    perform(repo, "abandoned", id="a", reason="Unwanted")
    (worktree / "dist").mkdir()
    (worktree / "dist/bundle.js").write_text("built")
    (worktree / "notes.local").write_text("my only copy")

    for command in ("cleanup",), ("workspace", "clean", "a"):
        assert "notes.local" in repo.grind(*command, code=None).stdout
    (worktree / "notes.local").unlink()
    repo.grind("cleanup")

    assert not worktree.exists()
