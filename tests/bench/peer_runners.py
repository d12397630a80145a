"""Overhead per task, and four workers at once, beside other runners of coding agents.

Every tool is timed from its first agent's start until the last task's file is in the checkout, so
that a slow start or shutdown is not spread over a short queue. No tool reviews or verifies.
"""

import json
import math
from typing import NamedTuple

from tests.bench.harness import entries, new_repo
from tests.bench.peer_isolation import TARGET, isolated, output, rows

WORKERS = 4
TASK_SECONDS = 2

# Each agent starts with this. `note` logs one piece of work, with when it began and ended.
PRELUDE = """#!/usr/bin/env bash
case $1 in --version | --help) echo '2.1.0 (Claude Code)'; exit ;; esac
SCRATCH='{scratch}' began=$EPOCHREALTIME
work() {{ {pause}; echo done > "$1.txt"; }}
note() {{ echo "$1 $began $EPOCHREALTIME" >> "$SCRATCH/work"; began=$EPOCHREALTIME; }}
"""
OUR_AGENT = 'work "$GRIND_TASK"; note "$GRIND_TASK"'
# taskgrind leaves claims and commits to the agent. Its best case is this one, which locks for both.
TASKGRIND_AGENT = r"""
exec 8> "$SCRATCH/lock"
flock 8
n=$(sed -n '/^- \[ \] Write file [0-9]*$/ { s/.* //p; q }' TASKS.md)
[ "$n" ] || exit 0
sed -i "s/^- \[ \] Write file $n\$/& (@agent)/" TASKS.md
flock -u 8
work "t$n"
flock 8
sed -i "/^- \[ \] Write file $n\b/,+3d" TASKS.md
git add TASKS.md "t$n.txt" && git commit -qm "Write file $n"
echo "Shipped t$n"
note "t$n"
"""
TASKGRIND_SETTINGS = {
    "TG_BACKEND": "claude-code",
    "TG_MODEL": "sonnet",
    "TG_COOL": "0",
    "TG_MIN_SESSION": "0",
    "TG_NOTIFY": "0",
    "TG_NET_CHECK_URL": "file:///dev/null",
    "TG_MAX_INSTANCES": str(WORKERS),
    "DVB_CAFFEINATED": "1",
    "DVB_SKIP_SWEEP_ON_EMPTY": "1",
}
# Bernstein gives an agent up to two tasks. Its prompt asks for a commit, and then for a call of
# `task complete` for each task; that call counts as Bernstein's time.
BERNSTEIN_AGENT = r"""
tasks=$(printf '%s\n' "$@" |
    sed -n 's/^### Task [0-9]*: Write file \([0-9]*\) (id=\(.*\))$/t\1:\2/p' | sort -u)
for task in $tasks; do
    name=${task%:*}
    work "$name"
    git add "$name.txt" && git commit -qm "Write $name"
    note "$name"
done
for task in $tasks; do "$SCRATCH/bernstein" task complete "${task#*:}" --summary Done >&2; done
echo '{"type": "result", "subtype": "success", "is_error": false, "result": "Done", "num_turns": 1,' \
    '"total_cost_usd": 0.001, "usage": {"input_tokens": 100, "output_tokens": 10}}'
"""


class Run(NamedTuple):
    seconds: float
    agent_seconds: float
    done_twice: int


def taskgrind(table, program):
    def run(tasks, workers, pause):
        skill = "---\nname: next-task\ndescription: Do the next task.\n---\nDo the next task in TASKS.md.\n"
        repo = new_repo({"TASKS.md": entries(tasks), ".claude/skills/next-task/SKILL.md": skill})
        _agent(repo, TASKGRIND_AGENT, pause)
        instances = '"$0" "$PWD" 1 & ' * workers + "wait"
        return _run(repo, tasks, ["sh", "-c", instances, program], TASKGRIND_SETTINGS)

    _compare(table, "taskgrind", run, instant=50, slow=24)


def bernstein(table, program):
    def run(tasks, workers, pause):
        step = {"role": "backend", "scope": "small", "complexity": "low"}
        steps = [step | {"title": f"Write file {n}", "files": [f"t{n}.txt"]} for n in range(tasks)]
        plan = {"name": "Bench", "stages": [{"name": "Files", "steps": steps}]}
        settings = {
            "goal": "Write the files",
            "max_agents": workers,
            "internal_llm_provider": "none",
            "quality_gates": {"enabled": False},
            "tuning": {"orchestrator": {"tick_interval_s": 1}},  # In whole seconds; the default is 3.
        }
        repo = new_repo({"plan.yaml": json.dumps(plan), "bernstein.yaml": json.dumps(settings)})
        repo.git("switch", "--quiet", "--create", "work")  # It does not merge into the default branch.
        # By default it opens a pull request for each task, which needs a forge.
        repo.write({".sdd/runtime/run_config.json": json.dumps({"merge_strategy": "direct"})})
        (repo.scratch / "bernstein").symlink_to(program)
        _agent(repo, BERNSTEIN_AGENT, pause)
        flags = ("--auto-approve", "--cli", "claude", "--model", "sonnet", "--wait", "300")
        # `--wait` can return before the last merge, which its daemon must be left to make.
        merged = f'[ "$(git ls-tree --name-only HEAD | grep -c txt$)" = {tasks} ]'
        script = f'"$@"; for _ in $(seq 30); do {merged} && break; sleep 1; done'
        return _run(repo, tasks, ["sh", "-c", script, "sh", program, "run", "plan.yaml", *flags])

    _compare(table, f"Bernstein {output([program, '--version']).split()[-1]}", run, instant=8, slow=8)


def _ours(tasks, workers, pause):
    repo = new_repo({"TASKS.md": entries(tasks)})
    _agent(repo, OUR_AGENT, pause, "agent")
    flags = ("-j", str(workers), "--no-review", "--agent-command", "agent", "--verify-command", ":")
    return _run(repo, tasks, ["git-grind", "run", *flags, f"--allow-write={repo.scratch}"])


def _agent(repo, script, pause, name="claude"):
    path = repo.scratch / name
    path.write_text(PRELUDE.format(scratch=repo.scratch, pause=f"sleep {pause}" if pause else ":") + script)
    path.chmod(0o755)


def _run(repo, tasks, argv, environ=None):
    printed = isolated(argv, repo, environ).stdout
    names = {f"t{n}.txt" for n in range(tasks)}
    missing = names - set(repo.git("ls-tree", "--name-only", "HEAD").split())
    assert not missing, f"{argv} did not commit {sorted(missing)}:\n{printed[-3000:]}"
    notes = [line.split() for line in (repo.scratch / "work").read_text().splitlines()]
    start = min(float(began) for _, began, _ in notes)
    end = max((repo.path / name).stat().st_mtime for name in names)
    # Where agents work in the checkout itself, the last file is there before its commit.
    end = max(end, *(float(ended) for _, _, ended in notes))
    return Run(end - start, sum(float(ended) - float(began) for _, began, ended in notes), len(notes) - tasks)


def _compare(table, peer, run, instant, slow):
    both = run(instant, 1, 0), _ours(instant, 1, 0)
    overheads = ((one.seconds - one.agent_seconds) / instant for one in both)
    rows(table, f"overhead per task, of {instant}", peer, *overheads)

    theirs, ours = run(slow, WORKERS, TASK_SECONDS), _ours(slow, WORKERS, TASK_SECONDS)
    ideal = slow * TASK_SECONDS / WORKERS
    # No tool can beat the ideal time, so the target applies to what each adds to it.
    job = f"{slow} tasks of {TASK_SECONDS} s, {WORKERS} workers"
    rows(table, job, peer, theirs.seconds, ours.seconds, target=None)
    rows(table, f"time beyond the ideal {ideal:g} s", peer, theirs.seconds - ideal, ours.seconds - ideal)
    table.row(f"{peer}: tasks done twice", str(theirs.done_twice))
    if theirs.done_twice or ours.done_twice:
        ratio = ours.done_twice / theirs.done_twice if theirs.done_twice else math.inf
        table.row("  git grind", str(ours.done_twice), ratio, TARGET, peer)
    else:
        table.row("  git grind", "0")
