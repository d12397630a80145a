"""What the runner adds to its agents' own time."""

import json
import os
import statistics
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from gitstate.errors import GrindError
from gitstate.sandbox import mechanisms
from tests.bench.harness import AGENT, WORK, bare_commit, entries, grind, medians, new_repo, once, shell_start
from tests.support import history

TASKS = 100
INSTANT = ("--agent-command", AGENT, "--verify-command", ":")
SANDBOXES = {"bubblewrap": 15, "landlock": 15, "off": 6}
"""Each one's target, in bare commits. The last is what the rows after it are compared with."""
OFF = "--sandbox=off"


def per_task(repo, tasks=TASKS, *flags, sessions=1):
    """The whole run, start-up included, less the shells of its agent and its check."""
    before = len(repo.landed())
    seconds = grind(repo, "run", *INSTANT, "--max-tasks", str(tasks), *flags)
    assert len(repo.landed()) - before == tasks
    return seconds / tasks - (sessions + 1) * shell_start()


def small_case(sandbox):
    return per_task(new_repo({"TASKS.md": entries(TASKS)}), TASKS, "--no-review", f"--sandbox={sandbox}")


def works(sandbox):
    with suppress(GrindError):
        return mechanisms.choose(sandbox, os.environ["PATH"], Path.home())
    return None


def overhead(table):
    bare = bare_commit()
    table.row("A bare commit", bare)
    for sandbox, target in SANDBOXES.items():
        what = f"Overhead per landed task, sandbox {sandbox}"
        if not works(sandbox):
            table.row(what, "unavailable")
            continue
        seconds, ratio = medians([(small_case(sandbox), bare_commit()) for _ in range(3)])
        table.row(what, seconds, ratio, target, "a bare commit")
        if sandbox == "off":
            small = seconds
    repo = new_repo({"TASKS.md": entries(TASKS)})
    reviewed = per_task(repo, TASKS, OFF, sessions=2)
    table.row("  with review", reviewed, reviewed / bare, of="a bare commit")
    sessions = (
        sum(item["task"]["sessions"] for item in repo.json("list", "--all", "--limit", "0")["tasks"]) / TASKS
    )
    table.row("  sessions per task, review included", f"{sessions:g}", sessions, 2, "")
    queued = per_task(new_repo({"TASKS.md": entries(1000)}), TASKS, OFF, "--no-review")
    table.row("  with 1,000 entries queued", queued, queued / small, 1.5, "the small case")
    repo = new_repo({"TASKS.md": entries(TASKS).replace("## P1", "## P0")})
    history.fill(repo.path)
    seconds = (
        grind(repo, "run", *INSTANT, OFF, "--no-review", *(f"t{n}" for n in range(TASKS))) / TASKS
        - 2 * shell_start()
    )
    table.row("  with 100,000 events of history", seconds, seconds / small, 1.5, "the small case")


def large_repository(table):
    files = {f"src/{n // 100}/{n}.txt": f"{n}\n" * 20 for n in range(50_000)}
    repo = new_repo(files | {"TASKS.md": entries(21)})
    repo.git("gc", "--quiet")
    fresh = once(["git", "worktree", "add", "--quiet", "--detach", str(repo.scratch / "fresh")], repo.path)
    per_task(repo, 1, "--no-review")  # The slot's worktree is made once, and reused.
    seconds = per_task(repo, 20, "--no-review")
    table.row(
        "Overhead per task among 50,000 files",
        seconds,
        seconds / fresh,
        0.2,
        f"a worktree add ({fresh:.1f} s)",
    )
    bare = bare_commit(repo)
    table.row("  a bare commit there", bare, bare / fresh, of="a worktree add")


def slices(table):
    def per_slice(number, sandbox="off"):
        repo = new_repo({"TASKS.md": entries(1)})
        parts = [
            {
                "id": f"s{n}",
                "title": f"Slice {n}",
                "goal": "Write a file",
                "verification": {"commands": [":"]},
            }
            for n in range(number)
        ]
        repo.grind("plan", "t0", "--file", "-", input=json.dumps({"summary": "Many files", "slices": parts}))
        # One file is rewritten, so that the size of the worktree is the same in both cases.
        agent = 'echo "$GRIND_SLICE" > progress.txt'
        flags = "--no-review", "--verify-command", ":", f"--sandbox={sandbox}"
        seconds = grind(repo, "run", "--agent-command", agent, *flags)
        assert repo.landed() == ["t0"]
        return seconds / number - 2 * shell_start()

    bare, few, many = bare_commit(), per_slice(20), per_slice(1000)
    table.row("Overhead per slice, of 20, sandbox off", few, few / bare, 6, "a bare commit")
    table.row("Overhead per slice, of 1,000, sandbox off", many, many / bare, 6, "a bare commit")
    table.row("  against that of 20", many, many / few, 1.5, "")
    confined = per_slice(20, "auto")
    table.row("Overhead per slice, of 20, in the sandbox", confined, confined / bare, 15, "a bare commit")


def parallel(table):
    slow = ("run", "-j", "8", "--no-review", "--agent-command", f"sleep 2; {WORK}", "--json")
    repo = new_repo({"TASKS.md": entries(64)})
    seconds = grind(repo, *slow, "--verify-command", ":")
    assert sorted(repo.landed()) == sorted(f"t{n}" for n in range(64))
    table.row("64 tasks of 2 s, -j 8", seconds, seconds / 16, 1.1, "the ideal time")
    summary = new_repo({"TASKS.md": entries(64)}).json(*slow[:-1], "--verify-command", "sleep 1")
    checks = summary["verifications"] / len(summary["landed"])
    table.row("  verifications per task, of 1 s each", f"{checks:.2f}", checks, 1.5, "")
    noisy = f"yes 'a line of output from an agent' | head -c 100000000; {WORK}"
    peak = peak_memory(
        new_repo({"TASKS.md": entries(16)}), "-j", "8", "--no-review", "--agent-command", noisy
    )
    table.row("Runner memory at -j 8, agents printing 100 MB each", f"{peak:.0f} MiB", peak / 80, 1, "80 MiB")


def peak_memory(repo, *flags):
    process, peak = repo.start("run", *flags), 0
    watched = psutil.Process(process.pid)
    while process.poll() is None:
        peak = max(peak, watched.memory_info().rss)
        time.sleep(0.02)
    assert process.returncode == 0
    return peak / 2**20


def endurance(table, tasks=2000):
    """Memory, open files and time per task, early and late in one long run."""
    repo = new_repo({"TASKS.md": entries(tasks)})
    argv = [
        "git-grind",
        "run",
        "--no-review",
        "--verify-command",
        ":",
        "--agent-command",
        'echo "$GRIND_TASK" > last.txt',
    ]
    samples = []
    with subprocess.Popen(argv, cwd=repo.path, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        watched = psutil.Process(process.pid)
        for line in process.stderr:
            if b": landed " in line and len(samples) < tasks - 10:
                samples.append((time.perf_counter(), watched.memory_info().rss / 2**20, watched.num_fds()))
    assert len(repo.landed()) == tasks
    early, late = samples[100:300], samples[-200:]
    pace = [(part[-1][0] - part[0][0]) / (len(part) - 1) for part in (early, late)]
    table.row(
        f"{tasks:,} tasks in one run: time per task at the end",
        pace[1],
        pace[1] / pace[0],
        1.5,
        "at the start",
    )
    for name, column, unit in (("memory", 1, " MiB"), ("open files", 2, "")):
        then, now = (statistics.median(sample[column] for sample in part) for part in (early, late))
        table.row(f"  {name}", f"{now:.0f}{unit}", now / then, 1.5, "at the start")


def scale(table):
    """The runner's own CPU time and memory."""

    def cost(tasks):
        repo = new_repo({"TASKS.md": entries(tasks)})
        process = repo.start("run", "-j4", OFF, *INSTANT)
        watched, seconds, peak = psutil.Process(process.pid), 0, 0
        while process.poll() is None:
            with suppress(psutil.Error):
                seconds, peak = sum(watched.cpu_times()[:2]), max(peak, watched.memory_info().rss / 2**20)
            time.sleep(0.1)
        assert len(repo.landed()) == tasks
        return seconds / tasks, peak

    (few_seconds, few_peak), (seconds, peak) = cost(300), cost(3000)
    table.row(
        "3,000 tasks, -j 4, with review: CPU per task", seconds, seconds / few_seconds, 1.2, "that of 300"
    )
    table.row("  memory", f"{peak:.0f} MiB", peak / few_peak, 1.2, "that of 300")
    table.row("  against the limit", f"{peak:.0f} MiB", peak / 80, 1, "80 MiB")
