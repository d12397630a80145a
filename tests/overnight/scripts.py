"""Shell fragments for scripted agents, and ways to see what they left behind."""

import contextlib
import json
import os
import shlex

import psutil

HANG = 'touch "$SCRATCH/hanging"; sleep 600'
UNTIL_RELEASED = 'touch "$SCRATCH/hanging"; until test -e "$SCRATCH/released"; do sleep 0.02; done'
SESSION = '$(wc -l < "$SCRATCH/sessions")'
"""The number of this session, from 1."""
DETACH_A_CHILD = """
setsid sh -c 'trap "" TERM INT HUP; touch "$0"; exec sleep 601' "$SCRATCH/detached" > /dev/null 2>&1 &
until test -e "$SCRATCH/detached"; do sleep 0.02; done
"""


def emit(event):
    return f"echo {shlex.quote(json.dumps(event))}"


def result(cost, **fields):
    """Claude Code's last event."""
    return emit({"type": "result", "is_error": False, "result": "Done.", "total_cost_usd": cost} | fields)


def usage_limit(seconds):
    """A subscription's limit, as Claude Code reports it. The time that it lifts goes to $SCRATCH/reset."""
    return f"""
        reset=$(( $(date +%s) + {seconds} )); echo $reset > "$SCRATCH/reset"
        sed "s/\\"resetsAt\\": [0-9]*/\\"resetsAt\\": $reset/" "$SCRATCH/usage-limit-subscription.events"
        exit 1
    """


def started_here():
    """The live processes that came from this test, known by its HOME."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get("HOME") == os.environ["HOME"]:
                found.append(process)
    return found


def strays():
    """Those of them that a session or a check started."""
    found = []
    for process in started_here():
        with contextlib.suppress(psutil.Error):
            if "GRIND_TASK" in process.environ():
                found.append(process.cmdline())
    return found


def attempts(repo, id):
    return repo.json("get", id)["task"]["attempts"]


def snapshotted(repo):
    """The names of the files in the snapshots of work."""
    snapshots = repo.git("for-each-ref", "--format=%(objectname)", "refs/grind-private/work").split()
    return {name for id in snapshots for name in repo.git("ls-tree", "-r", "--name-only", id).splitlines()}


def output(repo):
    """What the runs in the background have printed."""
    return (repo.scratch / "output").read_text()
