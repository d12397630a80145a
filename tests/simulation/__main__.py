"""`python -m tests.simulation COUNT [FIRST_SEED]` plays schedules, and prints a failing one's trace."""

import argparse
import time
import traceback
from collections import Counter

from tests.simulation.world import World


def main():
    parser = argparse.ArgumentParser("python -m tests.simulation", description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    arguments = parser.parse_args()
    reached, played, failing = Counter(), 0, None
    try:
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.count):
            World(seed, reached).play()
            played += 1
    except KeyboardInterrupt:
        pass
    except Exception:
        failing = seed
    if failing is not None:
        show(failing)
        raise SystemExit(f"Seed {failing} fails, after {played:,} that passed.")
    for situation, count in sorted(reached.items()):
        print(f"{count:9,} {situation}")
    print(f"{played:,} schedules passed, in {time.process_time():.0f} s of CPU.")


def show(seed):
    trace = []
    try:
        World(seed, trace=trace).play()
    except Exception:
        print(*trace, traceback.format_exc(), sep="\n")


main()
