"""Commands, MCP tools and hooks, each timed whole."""

import json
import subprocess
import sys
import time
from itertools import count

from tests.bench.harness import (
    PYTHON_START,
    bare_commit,
    beside_python,
    entries,
    grind,
    median,
    medians,
    new_repo,
    once,
    python_start,
)
from tests.support import history

LIBRARIES = "click, msgspec, sqlite3, subprocess, hashlib, os; os._exit(0)"
READS = ("list", "get", "next", "status")


def _filled(tasks):
    repo = new_repo()
    return repo, history.fill(repo.path, tasks)[tasks // 2]


def _time_reads(table, repo, id, label, names=READS):
    for name in names:
        seconds, ratio = beside_python(lambda name=name: grind(repo, name, *[id] * (name == "get")))
        table.row(f"{name}, {label}", seconds, ratio, 6, "python -c pass")


def reads(table):
    table.row("python -c pass", python_start())
    floor = beside_python(lambda: once([sys.executable, "-c", f"import {LIBRARIES}"]))
    table.row("  importing only the libraries that a read needs", *floor, of="python -c pass")
    for tasks in (10, 1000, 10_000):
        _time_reads(table, *_filled(tasks), f"{tasks:,} tasks")
    _time_reads(table, new_repo({"TASKS.md": entries(10_000)}), "t5000", "10,000 entries in TASKS.md")
    chain = "".join(
        f"- [ ] Step {n}\n  - **ID**: t{n}\n  - **Blocked by**: t{n - 1}\n" for n in range(10_000)
    )
    _time_reads(table, new_repo({"TASKS.md": chain}), "t5000", "a chain of 10,000 dependencies", READS[:3])
    _time_reads(
        table,
        new_repo({"TASKS.md": entries(100, "word " * 2000)}),
        "t50",
        "entries of 10 kB",
        READS[:2],
    )


def writes(table):
    numbers = count()
    for tasks in (10, 10_000):
        repo, _ = _filled(tasks)
        times = {}
        for _ in range(7):
            for name, seconds in _walk(repo, f"work-{next(numbers)}"):
                times.setdefault(name, []).append((seconds, once(PYTHON_START)))
        for name, samples in times.items():
            table.row(f"{name}, {tasks:,} tasks", *medians(samples), 10, "python -c pass")


def _walk(repo, branch):
    """One task through every report, as an outside agent would take it."""
    yield "create", grind(repo, "create", "--title", branch)
    id = f"{branch}-"

    def report(name, *flags):
        return name, grind(repo, *name.split(), id, *flags)

    yield report("specified", "--plan", "Write a file", "--agent-review")
    yield report("specification review agent approved")
    repo.git("switch", "--quiet", "--create", branch)
    repo.write({f"{branch}.txt": "done\n"})
    yield report("implemented", "--unit", "--agent-review", "--human-review")
    yield report("escalated", "--stage", "verify", "--reason", "A question")
    yield report("unblocked", "--reason", "An answer")
    yield report("verified", "--unit", "ok")
    yield report("implementation review agent approved")
    repo.commit({f"{branch}.txt": "done\n"})
    yield report("committed")
    yield report("implementation review human approved")
    repo.git("switch", "--quiet", "main")
    repo.git("merge", "--quiet", branch)
    yield report("merged")


def mcp(table):
    python, (repo, id), numbers = python_start(), _filled(10_000), count()
    with subprocess.Popen(
        ["git-grind", "mcp"], cwd=repo.path, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as server:

        def send(**message):
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            server.stdin.flush()

        def ask(method, **parameters):
            start = time.perf_counter()
            send(id=next(numbers), method=method, params=parameters)
            answer = server.stdout.readline()
            seconds = time.perf_counter() - start
            assert not json.loads(answer)["result"].get("isError"), answer
            return seconds

        ask(
            "initialize",
            protocolVersion="2025-06-18",
            capabilities={},
            clientInfo={"name": "bench", "version": "1"},
        )
        send(method="notifications/initialized")
        tools = {
            "task_get": {"id": id},
            "task_next": {},
            "task_list": {},
            "task_create": {"title": "One more"},
        }
        for name, arguments in tools.items():
            seconds = median(
                lambda name=name, arguments=arguments: ask("tools/call", name=name, arguments=arguments), 31
            )
            target = None if name == "task_create" else 1
            table.row(f"MCP {name}, 10,000 tasks", seconds, seconds / python, target, "python -c pass")
        server.stdin.close()


def hooks(table):
    repo = new_repo()
    repo.grind("init")
    bare, hooked = bare_commit(), bare_commit(repo)
    table.row(
        "Hooks, added to a commit that concerns no task", hooked - bare, hooked / bare - 1, 1, "a bare commit"
    )
