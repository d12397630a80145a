"""What wakes the board, the monitor and a watching run."""

import subprocess
import sys

import pytest

from gitstate.actions.changes import ChangeWatcher
from gitstate.actions.settle import refresh
from gitstate.actions.workspace import Workspace
from tests.support.repo import queue

HOLD_A_LOCK = """
import pathlib
from gitstate.actions.workspace import Workspace
Workspace(pathlib.Path.cwd()).leases.acquire("refs/grind/locks/task/0", "a runner")
print(flush=True)
input()
"""
STEPS = {
    "an event": lambda repo: repo.grind("create", "--title", "More"),
    "a fetch": lambda repo: repo.git("fetch", ".", "refs/grind/*:refs/grind-remote/origin/*"),
    "a removed packed ref": lambda repo: repo.git("update-ref", "-d", "refs/grind/runs/old"),
    "a commit on the target": lambda repo: repo.commit({"file": "text"}),
    "an edited queue": lambda repo: repo.write({"TASKS.md": queue("b")}),
    "a new queue file": lambda repo: repo.write({"part/TASKS.md": queue("c")}),
}


def settled(workspace):
    changes = ChangeWatcher(workspace)
    refresh(workspace)
    while changes.wait(0):
        refresh(workspace)
    return changes


@pytest.mark.parametrize("step", STEPS)
def test_it_is_woken_by(repo, step):
    repo.commit({"TASKS.md": queue("a")})
    repo.grind("create", "--title", "First")
    repo.git("update-ref", "refs/grind/runs/old", "HEAD")
    repo.git("pack-refs", "--all")
    with Workspace(repo.path) as workspace:
        changes = settled(workspace)
        repo.write({"README.md": "Not its concern."})
        assert not changes.wait(0)
        STEPS[step](repo)
        assert changes.wait(60)
        refresh(workspace)


def test_it_is_woken_when_a_runner_is_killed(repo):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD_A_LOCK], cwd=repo.path, **pipes) as runner:
        runner.stdout.readline()
        with Workspace(repo.path) as workspace:
            changes = settled(workspace)
            runner.kill()
            assert changes.wait(60)
            assert not changes.wait(0)
