"""Measures git grind against its targets, as ratios within one run: python -m tests.bench [GROUP...]"""

import argparse
import os
import platform

from tests.bench import commands, runner, sharing
from tests.bench.harness import Table, sandbox

GROUPS = {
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
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of: {', '.join(GROUPS)}; default: all")
options = parser.parse_args()
if unknown := set(options.groups) - set(GROUPS):
    parser.error(f"no such group: {', '.join(unknown)}")
print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores")
with sandbox():
    table = Table()
    for name in options.groups or GROUPS:
        GROUPS[name](table)
print(f"{table.missed} target(s) missed")
