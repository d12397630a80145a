"""Nothing is lost, charged or landed twice when a run is stopped."""

import contextlib
import os
import signal
import subprocess

import psutil
import pytest

from tests.support.repo import WRITE_A_FILE, queue, wait_until

HANG = 'touch "$SCRATCH/hanging"; exec sleep 300'


@pytest.fixture
def hanging_run(repo):
    """Starts a run, and returns it and the script's process once a script has reached HANG."""
    processes = []

    def start(*flags):
        runner = repo.start("run", *flags)
        processes.append(runner)
        wait_until(lambda: (repo.scratch / "hanging").exists() or runner.poll() is not None)
        assert runner.poll() is None, (repo.scratch / "output").read_text()
        processes.append(wait_until(lambda: sleeper(runner)))
        return processes[-2:]

    yield start
    for process in processes:
        if isinstance(process, subprocess.Popen):
            process.kill()
            process.wait()
        else:
            with contextlib.suppress(psutil.NoSuchProcess):  # A sandbox ends it with its runner.
                process.kill()


def sleeper(runner):
    """A sandbox may number processes in its own way, so the script cannot say which it is."""
    for process in psutil.Process(runner.pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if process.name() == "sleep":
                return process
    return None


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("number", "code", "sandbox"),
    [
        (signal.SIGINT, 130, "auto"),
        (signal.SIGTERM, 143, "auto"),
        (signal.SIGKILL, -9, "auto"),
        (signal.SIGKILL, -9, "off"),
    ],
)
def test_the_next_run_continues_from_the_edits_of_a_stopped_session(repo, hanging_run, number, code, sandbox):
    repo.commit({"TASKS.md": queue("a")})
    flags = "--no-review", f"--sandbox={sandbox}"
    runner, agent = hanging_run(*flags, *repo.agent(f"echo half > half.txt; {HANG}"))

    runner.send_signal(number)

    assert runner.wait(60) == code
    assert number == signal.SIGKILL or not is_alive(agent)
    assert "Traceback" not in (repo.scratch / "output").read_text()
    assert repo.json("status")["running"] == []
    repo.run()
    assert (repo.landed(), repo.read("half.txt"), is_alive(agent)) == (["a"], "half\n", False)
    assert repo.json("get", "a")["task"]["attempts"] == 0
    assert repo.git("for-each-ref", "refs/grind/locks", "refs/grind-private/work") == ""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_work_stopped_during_verification_is_not_done_again(repo, hanging_run, number):
    repo.commit({"TASKS.md": queue("a")})
    verify = f"--verify-command=SCRATCH='{repo.scratch}'; test -e \"$SCRATCH/hanging\" || {{ {HANG}; }}"
    runner, _ = hanging_run("--no-review", verify, *repo.agent())

    runner.send_signal(number)
    runner.wait(60)

    assert (repo.state("a"), repo.landed()) == ("verify", [])
    repo.run(verify)
    assert (repo.landed(), repo.sessions()) == (["a"], ["a implement"])
    assert repo.json("get", "a")["task"]["failures"] == {}


@pytest.mark.parametrize(
    ("flag", "wander"),
    [
        ("-j1", "echo edit >> README.md; echo new > new; git stash -q; touch trial"),
        (
            "-j1",
            "git switch -qc side; echo edit >> README.md; echo new > new; git add .; git commit -qm x; "
            "git switch -q main",
        ),
        ("-j1", "git reset -q --hard HEAD~; echo edit >> README.md; echo new > new"),
        ("--execution-mode=current", "git reset -q --hard HEAD~; echo edit >> README.md; echo new > new"),
    ],
    ids=["stashed", "on a branch", "older", "older, in the checkout"],
)
def test_a_killed_sessions_work_is_found_wherever_it_put_it(repo, hanging_run, flag, wander):
    repo.commit({"TASKS.md": queue("a")})
    repo.commit({"newer": "mine\n"})
    runner, _ = hanging_run("--no-review", flag, *repo.agent(f"{wander}; {HANG}"))
    runner.kill()
    runner.wait()

    repo.run(flag)

    assert repo.landed() == ["a"]
    assert [repo.read(name) for name in ("README.md", "new", "newer")] == [
        "A project.\nedit\n",
        "new\n",
        "mine\n",
    ]


def test_a_restart_does_not_reset_the_count_of_attempts(repo, hanging_run):
    repo.commit({"TASKS.md": queue("a")})
    third_hangs = f'[ $(wc -l < "$SCRATCH/sessions") -eq 3 ] || exit 1; {HANG}'
    runner, _ = hanging_run("--no-review", *repo.agent(third_hangs))
    runner.kill()
    runner.wait()

    summary = repo.run(work="false", code=3)

    assert (summary["sessions"], repo.json("get", "a")["task"]["attempts"]) == (1, 3)


def test_a_running_task_is_shown_and_kept_from_everyone_else(repo, hanging_run):
    repo.commit({"TASKS.md": queue("a", "b")})
    hanging_run("--no-review", *repo.agent(HANG))

    assert [task["id"] for task in repo.json("status")["running"]] == ["a"]
    assert repo.json("next")["task"]["id"] == "b"
    for command in ("claim", "delete", "implemented"):
        assert "being worked" in repo.grind(command, "a", code=1).stderr
    repo.run()
    assert (repo.landed(), repo.sessions()) == (["b"], ["a implement", "b implement"])


def test_a_task_abandoned_during_its_session_does_not_land(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    abandon = '[ "$GRIND_TASK" = b ] || git -C "$CHECKOUT" grind abandoned a --reason=unwanted'

    repo.run("--sandbox=off", work=f"{WRITE_A_FILE}; {abandon}")

    assert (repo.state("a"), repo.landed()) == ("abandoned", ["b"])
    assert not (repo.path / "a.txt").exists()


def test_the_deadline_ends_a_session_at_no_cost_to_its_task(repo):
    repo.commit({"TASKS.md": queue("a", "b")})

    summary = repo.run("0.0004", work="sleep 9999")

    assert (summary["reason"], summary["remaining"]) == ("deadline_expired", 2)
    assert summary["next"].startswith("git grind run ") and summary["next"].endswith("--time-limit=0.0004h")
    assert repo.json("get", "a")["task"]["attempts"] == 0


def test_a_session_that_overruns_its_own_limit_spends_an_attempt(repo):
    repo.commit({"TASKS.md": queue("a")})

    repo.run("--max-session=0.3", "--max-attempts=1", work="sleep 9999", code=3)

    assert repo.json("get", "a")["task"]["attempts"] == 1


def test_the_run_finishes_although_its_stdin_never_closes(repo):
    repo.commit({"TASKS.md": queue("a")})
    reader, writer = os.pipe()

    with open(reader) as stdin, open(writer, "w"):
        repo.run("--setup=cat", "--verify-command=cat", stdin=stdin)

    assert repo.landed() == ["a"]


def test_the_run_finishes_although_nobody_reads_its_output(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    work = f'until test -e "$SCRATCH/closed"; do sleep 0.02; done; {WRITE_A_FILE}'

    with repo.start("run", "--no-review", *repo.agent(work), stderr=subprocess.PIPE) as runner:
        wait_until(repo.sessions)
        runner.stderr.close()
        (repo.scratch / "closed").touch()

    assert repo.landed() == ["a", "b"]
