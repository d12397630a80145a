"""Times a command from inside its namespace, so that entering it is not counted. Prints JSON."""

import json
import statistics
import subprocess
import sys
import tempfile
import time

MOST_RUNS = 16
BUDGET_SECONDS = 8

if __name__ == "__main__":
    samples = []
    while len(samples) < MOST_RUNS and sum(samples) < BUDGET_SECONDS:
        argv = [word.replace("{run}", str(len(samples))) for word in sys.argv[1:]]
        # To a file, since a peer may exit before a pipe has taken all of its output.
        with tempfile.TemporaryFile("w+") as file:
            start = time.perf_counter()
            result = subprocess.run(argv, stdout=file, stderr=subprocess.PIPE)
            samples.append(time.perf_counter() - start)
            file.seek(0)
            text = file.read()
        assert result.returncode == 0, f"{argv}: {text[-1000:]} {result.stderr[-1000:]}"
    seconds = statistics.median(samples[1:] or samples)  # The first run warms caches, if there are more.
    print(json.dumps([seconds, len(samples), text]))
