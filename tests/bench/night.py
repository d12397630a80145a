"""Nights whose checks and reviews take their usual share of the time, against what no runner could beat."""

import json
import random
import subprocess
import time
from functools import cache
from typing import NamedTuple

from tests.bench.harness import new_repo
from tests.bench.sharing import add_remote

SESSION, CHECK, REVIEW = 3, 2.25, 0.75
VERIFY = f"sleep {CHECK}; ! grep -qs -e broken -e '^<<<<<<<' ./*.txt"
AGENT = """
. ./tasks/$GRIND_TASK
file=$GRIND_TASK.txt
case $GRIND_ROLE in
review)
    sleep {review}
    if grep -q rough $file
    then echo '{{"verdict": "changes_requested", "findings": [{{"message": "Rough"}}]}}'
    else echo '{{"verdict": "approve"}}'; fi ;;
implement) sleep $seconds; echo done $flaws > $file; [ -z "$shared" ] || echo $GRIND_TASK >> $shared ;;
*)
    sleep $seconds
    [ -z "$shared" ] || sed -i '/^[<=>|]\\{{7\\}}/d' $shared
    [ $GRIND_ROLE = fix ] || exit 0
    if grep -q broken $file; then sed -i s/broken// $file; else sed -i s/rough// $file; fi ;;
esac
"""


class Job(NamedTuple):
    id: str
    blockers: tuple = ()
    seconds: float = SESSION
    flaws: tuple = ()
    """Each costs a fix session: "broken" fails the first check, and "rough" the first review."""
    shared: str = ""
    """A file that it appends to, as others do."""

    @property
    def agent_time(self):
        return self.seconds * (1 + len(self.flaws)) + REVIEW * (1 + ("rough" in self.flaws))

    @property
    def check_time(self):
        return CHECK * (1 + len(self.flaws))


def project(jobs):
    queue = "# Tasks\n\n" + "".join(
        f"- [ ] Do {job.id}\n  - **ID**: {job.id}\n"
        + (f"  - **Blocked by**: {', '.join(job.blockers)}\n" if job.blockers else "")
        for job in jobs
    )
    files = {
        f"tasks/{x.id}": f"seconds={x.seconds} flaws='{' '.join(x.flaws)}' shared={x.shared}\n" for x in jobs
    }
    files |= {job.shared: "start\n" for job in jobs if job.shared}
    return new_repo(files | {"TASKS.md": queue, "agent.sh": AGENT.format(review=REVIEW)})


def work(repos, *flags, program="git-grind"):
    """The seconds until all runs have ended, and their sessions and checks."""
    argv = [program, "run", "--json", "--agent-command", "sh agent.sh", "--verify-command", VERIFY, *flags]
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    start = time.perf_counter()
    runs = [subprocess.Popen(argv, cwd=repo.path, **options) for repo in repos]
    summaries = [json.loads(run.communicate()[0]) for run in runs]
    seconds = time.perf_counter() - start
    return seconds, *(sum(summary[name] for summary in summaries) for name in ("sessions", "verifications"))


def agents_time(jobs, slots):
    return sum(job.agent_time for job in jobs) / slots


def critical_path(jobs):
    by_id = {job.id: job for job in jobs}

    @cache
    def finished_at(id):
        job = by_id[id]
        return max(map(finished_at, job.blockers), default=0) + job.agent_time + job.check_time

    return max(map(finished_at, by_id))


def report(table, what, jobs, result, bound, targets):
    seconds, sessions, checks = result
    (target, of), most_checks = targets[:2], targets[2]
    table.row(what, seconds, seconds / bound, target, of)
    table.row("  checks per task", f"{checks / len(jobs):.2f}", checks / len(jobs), most_checks)
    table.row("  sessions per task, review included", f"{sessions / len(jobs):g}", sessions / len(jobs), 2)


def on_one_machine(jobs, *flags, **options):
    repo = project(jobs)
    result = work([repo], *flags, **options)
    assert sorted(repo.landed()) == sorted(job.id for job in jobs)
    return result


def night(table):
    flat = [Job(f"t{n}") for n in range(24)]
    result = on_one_machine(flat, "-j4")
    report(
        table,
        "24 independent tasks, -j 4",
        flat,
        result,
        agents_time(flat, 4),
        (1.3, "the agents' time", 1.5),
    )
    seconds, *_ = on_one_machine(flat, "-j4", "--no-review")
    table.row("  with review off", seconds, seconds / 24, 1, "24 s")

    chains = [Job(f"c{c}-{n}", (f"c{c}-{n - 1}",) if n else ()) for c in range(4) for n in range(4)]
    result = on_one_machine(chains, "-j4")
    report(table, "4 chains of 4 tasks, -j 4", chains, result, critical_path(chains), (1.25, "the path", 1.6))

    _, sessions, _ = on_one_machine([Job(f"t{n}", shared="all.txt") for n in range(6)], "-j6", "--no-review")
    table.row("6 tasks that append to one file, -j 6: sessions", f"{sessions}", sessions / 12, 1, "12")


def fleet(table):
    jobs = [Job(f"t{n}") for n in range(36)]
    remote = add_remote(project(jobs))
    team = [remote.clone(remote.scratch / str(number)) for number in range(3)]
    for clone in team:
        clone.grind("init", "--remote", "origin", "--no-hooks")
    remote.write({"hooks/post-receive": "#!/bin/sh\necho >> pushes\n"})
    (remote.path / "hooks/post-receive").chmod(0o755)
    result = work(team, "-j2", "--land=push")
    assert sorted(remote.landed()) == sorted(job.id for job in jobs)
    report(
        table,
        "36 tasks, 3 clones of 2 slots",
        jobs,
        result,
        agents_time(jobs, 6),
        (1.6, "the agents' time", 1.5),
    )
    pushes = len(remote.read("pushes")) / len(jobs)
    table.row("  accepted pushes per task", f"{pushes:.2f}", pushes, 2.5)


def random_jobs(seed, number=30):
    dice, jobs = random.Random(seed), []
    for n in range(number):
        blockers = dice.sample([job.id for job in jobs], min(n, dice.choice((0, 0, 0, 1, 1, 2))))
        flaws = tuple(flaw for flaw in ("broken", "rough") if dice.random() < 0.2)
        shared = dice.choice(("one.txt", "two.txt")) if dice.random() < 0.2 else ""
        jobs.append(Job(f"t{n}", tuple(blockers), round(dice.uniform(1, 5), 2), flaws, shared))
    return jobs


def mixed(table, other=None, seeds=(1, 2)):
    """The bound leaves out conflicts and the train's checks, so no runner can reach it."""
    for seed in seeds:
        jobs = random_jobs(seed)
        bound = max(agents_time(jobs, 4), critical_path(jobs), sum(job.check_time for job in jobs) / 4)
        ours, sessions, _ = on_one_machine(jobs, "-j4")
        table.row(f"A mixed night of 30 tasks, -j 4, seed {seed}", ours, ours / bound, of="a lower bound")
        table.row("  sessions", f"{sessions}")
        if other:
            theirs, sessions, _ = on_one_machine(jobs, "-j4", program=other)
            table.row("  with the other version", theirs, theirs / bound, of="that bound")
            table.row("    sessions", f"{sessions}")
            table.row("  against the other version", ours, ours / theirs, 0.5)
