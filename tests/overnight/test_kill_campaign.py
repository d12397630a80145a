"""SIGKILL at seeded moments. Set KILL_MOMENTS for a longer campaign, and KILL_SEED for another."""

import os
import random
import shutil
import subprocess

import pytest

from tests.overnight.scripts import output, strays
from tests.support.repo import in_slots, queue, wait_until

MOMENTS = int(os.environ.get("KILL_MOMENTS", 20))
SEED = os.environ.get("KILL_SEED", "0")
KILLS_PER_ROUND = 10
USERS_ENTRY = "- [ ] The user's own, uncommitted (@someone)\n"
# Each session leaves a file that no other could, so that a lost edit cannot be made again.
WORK = """
    setsid sleep 600 > /dev/null 2>&1 &
    session=$(mktemp -u XXXXXXXX)
    for part in 1 2 3; do echo edit > "$GRIND_TASK-$session-$part.txt"; sleep 0.04; done
"""


def refs(repo, prefix):
    return dict(
        map(str.split, repo.git("for-each-ref", "--format=%(refname) %(objectname)", prefix).splitlines())
    )


@pytest.mark.slow
@pytest.mark.parametrize("round", range(MOMENTS // KILLS_PER_ROUND))
def test_nothing_is_lost_doubled_or_left_behind(repo, home, round):
    chance = random.Random(f"{SEED} {round}")
    ids = [f"t{number}" for number in range(KILLS_PER_ROUND)]
    repo.commit({"TASKS.md": queue(*ids), "mine.txt": "committed\n"})
    repo.write({"TASKS.md": queue(*ids) + USERS_ENTRY, "mine.txt": "edited\n", "staged.txt": "staged\n"})
    repo.git("add", "staged.txt")
    users_changes = repo.git("status", "--short")
    flags = *repo.agent(WORK), "--verify-command=true", "--snapshot-interval=0.03", f"-j{1 + round % 2}"
    # bubblewrap ends a killed run's processes by itself. Without it, the next run has to.
    flags += ("--sandbox=auto" if round % 3 else "--sandbox=off",)
    saved_files, log_tips = set(), set()

    kills = 0
    while kills < KILLS_PER_ROUND:
        if len(ids) - len(repo.landed()) < 4:  # So that the run has work to do.
            for _ in range(4):
                ids.append(repo.json("create", "--ready", f"--title=More {len(ids)}")["task"]["id"])
        runner = start_and_kill(repo, chance, ["--resume"] if refs(repo, "refs/grind/runs") else flags)
        assert runner.returncode in (-9, 0), output(repo)
        kills += runner.returncode == -9
        log_tips |= set(refs(repo, "refs/grind/log").values())
        for snapshot in refs(repo, "refs/grind-private/work").values():
            saved_files |= set(repo.git("ls-tree", "--name-only", snapshot).split())
        if chance.random() < 0.25:
            for worktree in in_slots(home, "*/work"):
                shutil.rmtree(worktree, ignore_errors=True)
    announced = {line.split()[1][:-1] for line in output(repo).splitlines() if ": landed " in line}
    landed_before = set(repo.landed())
    repo.grind("run", *flags)

    assert "Traceback" not in output(repo)
    assert announced <= landed_before
    assert sorted(repo.landed()) == sorted(ids)
    assert saved_files <= set(repo.git("ls-files").split())
    assert repo.git("rev-list", *log_tips, "--not", "--glob=refs/grind/log") == ""
    tasks = repo.json("list", "--state=completed", "--limit=0")["tasks"]
    assert {task["task"]["id"]: task["task"]["failures"] for task in tasks} == {id: {} for id in ids}
    assert strays() == []
    assert repo.git("for-each-ref", "refs/grind/locks", "refs/grind-private/work", "refs/grind/runs") == ""
    assert (repo.read("TASKS.md"), repo.read("mine.txt")) == (queue() + USERS_ENTRY, "edited\n")
    assert repo.git("status", "--short") == users_changes
    repo.git("fsck", "--strict")
    report = repo.json("fsck")
    assert (report["problems"], report["repaired"]) == ([], [])


def start_and_kill(repo, chance, flags):
    """The moment is counted in git commands, so that it spreads over every phase however slow the machine."""
    trace = repo.scratch / "trace"
    trace.write_text("")
    commands, delay = chance.randrange(1, 110), chance.random() * 0.02
    runner = repo.start("run", *flags, env=os.environ | {"GIT_TRACE": str(trace)})
    try:
        wait_until(lambda: trace.read_text().count("built-in") >= commands or runner.poll() is not None)
        runner.wait(delay)
    except subprocess.TimeoutExpired:
        pass
    finally:
        runner.kill()
        runner.wait()
    return runner
