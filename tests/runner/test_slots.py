"""Several tasks at once, in one run or in several."""

from contextlib import ExitStack

import pytest

from tests.support.remotes import ending
from tests.support.repo import WRITE_A_FILE, queue, wait_until

WAIT = f'until test -e "$SCRATCH/go" -o -e "$SCRATCH/go-$GRIND_TASK"; do sleep 0.05; done; {WRITE_A_FILE}'
NOTE_THE_SLOT = 'echo $GRIND_SLOT > "$GRIND_TASK.slot"'


@pytest.fixture
def start(repo):
    """Starts a run whose sessions wait for a file, and returns it once so many have begun in all."""
    agent = repo.agent(f"{NOTE_THE_SLOT}; {WAIT}")
    with ExitStack() as stack:

        def start(*flags, sessions):
            run = stack.enter_context(ending(repo.start("run", "--no-review", *agent, *flags)))
            wait_until(lambda: len(repo.sessions()) >= sessions)
            return run

        yield start


def started(repo):
    return sorted(session.split()[0] for session in repo.sessions())


def finish(repo, *runs):
    (repo.scratch / "go").touch()
    assert [run.wait(300) for run in runs] == [0] * len(runs), (repo.scratch / "output").read_text()


def test_runs_on_one_repository_share_the_slots_and_do_each_task_once(repo, start):
    ids = [f"t{number:02}" for number in range(16)]
    repo.commit({"TASKS.md": queue(*ids)})

    runs = start("-j3", sessions=3), start("-j2", sessions=5)
    first = started(repo)
    finish(repo, *runs)

    assert sorted(int(repo.read(f"{id}.slot")) for id in first) == [0, 1, 2, 3, 4]
    assert started(repo) == sorted(repo.landed()) == ids
    assert repo.git("status", "--porcelain") == repo.git("for-each-ref", "refs/grind/locks") == ""


def test_a_run_takes_the_lowest_free_slot(repo, start):
    repo.commit({"TASKS.md": queue("a", "b", "c")})
    first, second = start("a", sessions=1), start("b", sessions=2)
    (repo.scratch / "go-a").touch()
    first.wait(300)

    finish(repo, second, start("c", sessions=3))

    assert [int(repo.read(f"{id}.slot")) for id in "abc"] == [0, 1, 0]


def test_the_cap_on_slots_holds_over_all_runs_and_names_the_holders(repo, start, monkeypatch):
    repo.commit({"TASKS.md": queue("a", "b", "c", "d")})
    monkeypatch.setenv("TG_MAX_INSTANCES", "2")
    runs = start(sessions=1), start("-j3", sessions=2)

    refusal = repo.grind("run", "--agent-command=true", code=1).stderr

    for number, run in enumerate(runs):
        assert any(f"slot {number}:" in line and f"pid {run.pid}" in line for line in refusal.splitlines())
    finish(repo, *runs)
    assert {repo.read(f"{id}.slot") for id in "abcd"} == {"0\n", "1\n"}


@pytest.mark.parametrize("claim", ["**Files**: `src/app.py`", "**Touches**: src/"])
def test_tasks_that_share_files_run_together_only_when_nothing_else_is_ready(repo, start, claim):
    entries = {"a": "**Files**: `src/app.py`", "b": claim, "c": "**Files**: `src2/app.py`"}
    repo.commit(
        {"TASKS.md": "".join(f"- [ ] Do {id}\n  - **ID**: {id}\n  - {x}\n" for id, x in entries.items())}
    )

    run = start("-j2", sessions=2)
    assert started(repo) == ["a", "c"]
    (repo.scratch / "go-c").touch()
    wait_until(lambda: "b" in started(repo))

    assert "a" not in repo.landed()
    finish(repo, run)


def test_the_files_of_another_runs_task_are_heeded_too(repo, start):
    entries = {"a": "app.py", "b": "app.py", "c": "other.py"}
    blocks = (f"- [ ] Do {id}\n  - **ID**: {id}\n  - **Files**: {file}\n" for id, file in entries.items())
    repo.commit({"TASKS.md": "".join(blocks)})

    runs = start(sessions=1), start(sessions=2)

    assert started(repo) == ["a", "c"]
    for run in runs:
        finish(repo, run)


def test_an_idle_slot_wakes_for_a_new_task_and_for_a_released_dependant(repo, start):
    tasks = queue("a", "b") + "  - **Blocked by**: a\n"
    repo.commit({"TASKS.md": tasks})
    run = start("-j3", sessions=1)

    repo.write({"TASKS.md": tasks + "- [ ] Do c\n  - **ID**: c\n"})
    wait_until(lambda: started(repo) == ["a", "c"])
    (repo.scratch / "go-a").touch()
    wait_until(lambda: started(repo) == ["a", "b", "c"])

    assert repo.landed() == ["a"]
    finish(repo, run)


def test_tags_route_tasks_to_runners(repo):
    tags = {"a": "gpu", "b": "docs, web", "c": "other"}
    repo.commit(
        {
            "TASKS.md": "".join(
                f"- [ ] Do {id}\n  - **ID**: {id}\n  - **Tags**: {x}\n" for id, x in tags.items()
            )
        }
    )

    summary = repo.run("--tag=GPU", "--tag=web")

    assert repo.landed() == ["a", "b"]
    assert "no tag of this run" in summary["waiting"][0]["reason"]
