"""Several clones and one remote, on this machine."""

import time

from gitstate.actions.remote import sharing
from gitstate.actions.settle import refresh
from gitstate.actions.transact import log_new
from gitstate.actions.workspace import Workspace
from gitstate.model.events import Created
from gitstate.model.values import Definition
from tests.bench.harness import WORK, entries, grind, median, new_repo, once, python_start
from tests.support import history


def add_remote(repo):
    remote = repo.clone(repo.path.with_suffix(".git"), "--bare")
    repo.git("remote", "add", "origin", str(remote.path))
    return remote


def clones(table):
    remote = add_remote(new_repo({"TASKS.md": entries(64)}))
    team = [remote.clone(remote.scratch / str(number)) for number in range(8)]
    for clone in team:
        clone.grind("init", "--remote", "origin", "--no-hooks")
    hook = remote.path / "hooks/post-receive"
    hook.write_text("#!/bin/sh\necho >> pushes\n")
    hook.chmod(0o755)
    started = remote.scratch / "started"
    started.touch()
    agent = f"echo $GRIND_TASK >> {started}; sleep 2; {WORK}"
    flags = "--land=push", "--no-review", "--verify-command=:", f"--allow-write={started}"
    start = time.perf_counter()
    runs = [clone.start("run", *flags, "--agent-command", agent) for clone in team]
    assert [run.wait() for run in runs] == [0] * 8
    seconds = time.perf_counter() - start
    assert (
        sorted(started.read_text().split()) == sorted(remote.landed()) == sorted(f"t{n}" for n in range(64))
    )
    table.row("8 clones, 64 tasks of 2 s", seconds, seconds / 16, 1.5, "the ideal time")
    pushes = (len(remote.read("pushes")) - len(team)) / 64
    table.row("  accepted pushes per task, each run's last sync aside", f"{pushes:.2f}", pushes, 2, "")


def sync(table):
    for tasks in (10, 10_000):
        repo = new_repo()
        add_remote(repo)
        history.fill(repo.path, tasks)
        repo.grind("init", "--remote", "origin", "--no-hooks")

        def plain(repo=repo):
            repo.git("commit", "--quiet", "--allow-empty", "-m", "One more")
            return once(["sh", "-c", "git fetch -q && git push -q origin main"], repo.path)

        def ours(repo=repo):
            """In this process, which leaves the start-up aside."""
            repo.grind("create", "--title", "One more")
            start = time.perf_counter()
            with Workspace(repo.path) as workspace:
                sharing.sync(workspace, workspace.open_remote())
            return time.perf_counter() - start

        baseline, seconds = median(plain), median(ours)
        table.row(f"sync of one event, {tasks:,} tasks", seconds, seconds / baseline, 2, "fetch plus push")


def first_index(table):
    """As a run writes them: a few events to a commit."""
    repo = new_repo()
    history.fill(repo.path, batch=2)
    repo.git("gc", "--quiet")
    clone = repo.clone(repo.scratch / "clone", "--no-local")
    fetch = once(
        ["git", "fetch", "--quiet", "origin", "+refs/grind/*:refs/grind-remote/origin/*"], clone.path
    )
    seconds = grind(clone, "list")
    table.row(
        "First index of 100,000 events", seconds, seconds / fetch, 5, f"their first fetch ({fetch:.1f} s)"
    )


def many_logs(table):
    repo = new_repo()
    for number in range(200):
        with Workspace(repo.path) as workspace:
            workspace.store.writer = f"{number:016x}"
            refresh(workspace)
            log_new(workspace, [Created(f"t{number}", Definition("A task"), "implement", task=f"{number:x}")])
    python, seconds = python_start(), median(lambda: grind(repo, "list"))
    table.row("list, with 200 clones' logs", seconds, seconds / python, 6, "python -c pass")
