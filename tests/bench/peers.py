"""git grind beside other tools, on the same job in the same run. Each ratio is ours over the peer's."""

import shutil

from tests.bench import peer_lists, peer_runners
from tests.bench.peer_isolation import obstacle

PEERS = {
    "taskgrind": peer_runners.taskgrind,
    "bernstein": peer_runners.bernstein,
    "backlog": peer_lists.backlog,
    "taskwarrior": peer_lists.taskwarrior,
}


def compare(table, programs):
    """`programs` has the absolute path of each peer's program, or None."""
    for name, measure in PEERS.items():
        if not (program := programs[name]):
            print(f"Skipped {name}: no --{name} PATH", flush=True)
        elif not shutil.which(program):
            print(f"Skipped {name}: no program at {program}", flush=True)
        elif reason := obstacle():
            print(f"Skipped {name}: cannot cut it off from the network: {reason}", flush=True)
        else:
            measure(table, program)
