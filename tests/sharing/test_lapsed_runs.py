"""Clones that die must not leave refs on the remote for ever."""

import time

from gitstate.actions.workspace import Workspace
from tests.support.repo import queue


def test_a_sync_removes_the_runs_that_nobody_can_resume(make_hub):
    hub = make_hub(queue("a"))
    dead, living = hub.team(2)
    deadlines = {"old": time.time() - 2 * 86400, "recent": time.time() - 3600, "odd": "never"}
    with Workspace(dead.path) as workspace, workspace.store.locked():
        for name, deadline in deadlines.items():
            snapshot = workspace.store.objects.write("run", {"run": {"deadline": deadline}})
            dead.git("push", "--no-verify", "origin", f"{snapshot}:refs/grind/runs/{name}")

    living.grind("sync")

    assert hub.refs("refs/grind/runs") == ["refs/grind/runs/odd", "refs/grind/runs/recent"]
