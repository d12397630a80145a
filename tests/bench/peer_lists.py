"""create, show and list beside other task lists. Every task is open, and `list` prints them all."""

import json
import re
import sys
from pathlib import Path

from gitstate.actions.settle import refresh
from gitstate.actions.transact import log_new
from gitstate.actions.workspace import Workspace
from gitstate.model.events import Created
from gitstate.model.values import Definition
from tests.bench.harness import new_repo
from tests.bench.peer_isolation import output, rows

SIZES = (100, 10_000)
TIMER = Path(__file__).with_name("peer_timer.py")
NEW_TITLE = "Added file {run}"


def backlog(table, program):
    def fill(repo, tasks):
        # Its quickest settings: it looks at no other branch or remote, and commits nothing.
        quick = ("--check-branches", "false", "--include-remote", "false", "--integration-mode", "none")
        output([program, "init", "Bench", "--defaults", *quick], repo)
        output([program, "task", "create", _title(1)], repo)
        # The others are copies of the file that it wrote: making 10,000 one by one would take hours.
        (first,) = (repo.path / "backlog/tasks").iterdir()
        name, text = first.name, first.read_text()
        for n in range(2, tasks + 1):
            renumber = re.compile(r"(task-|file[ -])1\b", re.IGNORECASE).sub
            first.with_name(renumber(rf"\g<1>{n}", name)).write_text(renumber(rf"\g<1>{n}", text))
        return {
            "show": [program, "task", "view", str(tasks // 2), "--plain"],
            "list": [program, "task", "list", "--plain"],
            "create": [program, "task", "create", NEW_TITLE],
        }

    _compare(table, f"Backlog.md {output([program, '--version'])}", fill)


def taskwarrior(table, program):
    def fill(repo, tasks):
        settings = f"data.location={repo.path}/data\nconfirmation=off\nhooks=off\ncolor=off\ndefaultwidth=0\n"
        entries = [{"description": _title(n), "status": "pending"} for n in range(1, tasks + 1)]
        repo.write({"taskrc": settings, "tasks.json": json.dumps(entries)})
        task = [program, "rc:taskrc"]
        output([*task, "import", "tasks.json"], repo)
        return {
            "show": [*task, str(tasks // 2), "info"],
            "list": [*task, "list"],
            "create": [*task, "add", NEW_TITLE],
        }

    _compare(table, f"Taskwarrior {output([program, '--version'])}", fill)


def _fill_ours(repo, tasks):
    with Workspace(repo.path) as workspace:
        refresh(workspace)
        base = workspace.repository.tip(workspace.target)
        log_new(
            workspace,
            [
                Created(f"t{n}", Definition(_title(n)), "implement", base, task=f"{n:016x}")
                for n in range(1, tasks + 1)
            ],
        )
        refresh(workspace)
    return {
        "show": ["git-grind", "get", f"t{tasks // 2}"],
        "list": ["git-grind", "list", "--limit", "0"],
        "create": ["git-grind", "create", "--title", NEW_TITLE],
    }


def _title(number):
    return f"Write file {number}"


def _compare(table, peer, fill):
    for tasks in SIZES:
        theirs, ours = _measure(fill, tasks), _measure(_fill_ours, tasks)
        for job in ("create", "show", "list"):
            rows(table, f"{job}, {tasks:,} tasks", peer, theirs[job], ours[job])


def _measure(fill, tasks):
    """Seconds for each job, once its output shows that it was done."""
    repo, seconds = new_repo(), {}
    commands = fill(repo, tasks)

    def timed(job):
        median, runs, text = json.loads(output([sys.executable, TIMER, *commands[job]], repo))
        seconds.setdefault(job, median)
        return runs, text

    def numbers(title, text):
        return {int(n) for n in re.findall(rf"{title} file (\d+)", text)}

    assert numbers("Write", timed("list")[1]) == set(range(1, tasks + 1)), commands["list"]
    assert numbers("Write", timed("show")[1]) == {tasks // 2}, commands["show"]
    runs, _ = timed("create")
    assert numbers("Added", timed("list")[1]) == set(range(runs)), commands["create"]
    return seconds
