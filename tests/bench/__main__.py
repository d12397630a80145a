"""Measures git grind against its targets, as ratios within one run: python -m tests.bench [GROUP...]"""

import argparse
import os
import platform
import shutil

from tests.bench import commands, night, peers, runner, sharing, web
from tests.bench.harness import Table, new_repo, sandbox
from tests.support import history
from tests.support.tools import MACHINE_ENVIRON


def board(table):
    if not shutil.which("chromium", path=MACHINE_ENVIRON["PATH"]):
        print("Skipped web: needs chromium on PATH", flush=True)
        return
    repo = new_repo()
    history.fill(repo.path)
    found = web.measure(repo.path)
    for what, name, target in (
        ("Board, 10,000 tasks: first response", "first_response", 10),
        ("  a search", "search", None),
        ("  the activity page", "activity", None),
        ("  starting the server", "start", None),
    ):
        seconds = found[f"{name}_seconds"]
        table.row(what, seconds, seconds / found["python_seconds"], target, "python -c pass")
    size, change, idle = (
        found["first_page_kilobytes"],
        found["change_seconds"],
        found["idle_percent_of_a_core"],
    )
    table.row("  first page, with all that it loads", f"{size:.0f} kB", size / 300, 1, "300 kB")
    table.row("  slowest change to reach the screen", change, change, 1, "a second")
    for what, name, limit in (
        ("  an action shows its result", "action", 1),
        ("    the slowest of ten", "slowest_action", None),
        ("    the server's CPU time for one", "action_cpu", None),
    ):
        table.row(what, found[f"{name}_seconds"], found[f"{name}_seconds"] / 0.3, limit, "300 ms")
    table.row("  idle, with a page open", f"{idle:.1f}%", idle / 2, 1, "2% of a core")


GROUPS = {
    "night": night.night,
    "fleet": night.fleet,
    "mixed": lambda table: night.mixed(table, options.version),
    "overhead": runner.overhead,
    "reads": commands.reads,
    "writes": commands.writes,
    "mcp": commands.mcp,
    "hooks": commands.hooks,
    "slices": runner.slices,
    "parallel": runner.parallel,
    "clones": sharing.clones,
    "sync": sharing.sync,
    "logs": sharing.many_logs,
    "index": sharing.first_index,
    "large": runner.large_repository,
    "endurance": runner.endurance,
    "scale": runner.scale,
    "web": board,
    "peers": lambda table: peers.compare(table, vars(options)),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of: {', '.join(GROUPS)}; default: all")
for peer in peers.PEERS:
    parser.add_argument(
        f"--{peer}", metavar="PATH", type=os.path.abspath, help="this peer's program, for the group peers"
    )
parser.add_argument(
    "--version", metavar="PATH", type=os.path.abspath, help="another git-grind, for the group mixed"
)
options = parser.parse_args()
if unknown := set(options.groups) - set(GROUPS):
    parser.error(f"no such group: {', '.join(unknown)}")
print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores")
with sandbox():
    table = Table()
    for name in options.groups or GROUPS:
        GROUPS[name](table)
print(f"{table.missed} target(s) missed")
