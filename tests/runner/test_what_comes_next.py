"""What a person is told will happen next does happen."""

import os

from gitstate.actions.lookup import find
from gitstate.actions.steering import runs_now
from gitstate.actions.workspace import Workspace
from gitstate.views.board_offers import what_happens_next
from tests.support.repo import WRITE_A_FILE, queue, wait_until


def test_the_board_promises_only_what_the_live_run_was_given(repo):
    repo.commit({"TASKS.md": queue("a", "b", "c")})
    agent = repo.agent('until [ -e "$SCRATCH/go" ]; do sleep 0.05; done; exit 1')
    run = repo.start("run", "--no-review", "--max-attempts=1", *agent, "a", "b")
    try:
        wait_until(repo.sessions)
        with Workspace(repo.path, {}) as workspace:
            workspace.store.refresh()
            workspace.sources.read()
            b, c = (what_happens_next(workspace, find(workspace, x), runs_now(workspace))[0] for x in "bc")
    finally:
        (repo.scratch / "go").touch()
        run.wait(60)

    assert "takes it from here" in b and "waits for another run" in c


def test_a_merge_that_needs_an_agent_suggests_a_run_and_not_a_resumed_one(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.run("--land=none", work=WRITE_A_FILE, code=None)
    repo.commit({"a.txt": "a person's\n"})

    result = repo.grind("merge", "a", code=1, env=os.environ | {"TG_BACKEND": "codex"})

    assert "Next: git grind run" in result.stdout and "--resume" not in result.stdout
