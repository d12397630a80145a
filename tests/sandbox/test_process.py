import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from gitstate.sandbox import process_tree, strays
from gitstate.sandbox.process import Stop, reap, run_process, shell, tail

# Leaves its session and its parent, ignores SIGTERM, and keeps the output pipe open.
DETACH = """python3 -c '
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
os.setsid()
if pid := os.fork():
    print(pid, file=open("pid", "w"), flush=True)
else:
    time.sleep(600)
' & wait; echo ready"""


class OnFirstOutput:
    def __init__(self, action):
        self.action = action

    def hear(self, chunk, *, is_stdout):
        action, self.action = self.action, lambda: None
        action()

    def patience(self, pid):
        return 600


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(process_tree, "GRACE_SECONDS", 0.2)

    def run(command, **changes):
        defaults = {
            "cwd": tmp_path,
            "env": os.environ,
            "output": tmp_path / "out",
            "timeout": 60,
            "stop": Stop(),
        }
        return run_process(shell(command) if isinstance(command, str) else command, **defaults | changes)

    return run


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    return False


def test_output_goes_to_a_private_file(run, tmp_path):
    (tmp_path / "out").write_text("from an earlier run")
    result = run("cat; echo two > /dev/stderr; exit 3", stdin=b"one\n")

    assert (result.code, result.ended) == (3, "exited")
    assert (tmp_path / "out").read_text() == "one\ntwo\n"
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o600


def test_it_has_its_own_directory_session_and_input(run, tmp_path):
    script = "import os, sys; print(os.environ['PWD'], os.getsid(0) == os.getpid(), repr(sys.stdin.read()))"
    run(["python3", "-c", script], env={**os.environ, "PWD": "/"})

    assert (tmp_path / "out").read_text() == f"{tmp_path} True ''\n"


def test_unread_input_and_large_output(run, tmp_path):
    assert run("yes | head -c 5000000", stdin=b"x" * 5_000_000).code == 0
    assert (tmp_path / "out").stat().st_size == 5_000_000


def test_tail_may_start_inside_a_character(tmp_path):
    (tmp_path / "out").write_bytes("aéb".encode())

    assert (tail(tmp_path / "out", 2), tail(tmp_path / "out", 99)) == ("\ufffdb", "aéb")


@pytest.mark.parametrize(("argv", "code"), [(["no-such-program"], 127), (["/"], 126), (["true", "\0"], 126)])
def test_a_program_that_cannot_start(argv, code, run, tmp_path):
    assert run(argv).code == code
    assert "cannot start" in (tmp_path / "out").read_text()


def test_a_timeout_asks_before_it_kills(run):
    result = run(["sleep", "600"], timeout=0.05)

    assert (result.code, result.ended) == (-signal.SIGTERM, "timeout")


def test_endless_output_does_not_outlast_the_timeout(run):
    assert run("while :; do echo y; done", timeout=0.05).ended == "timeout"


def test_nothing_starts_after_a_stop(run, tmp_path):
    stop = Stop()
    stop.set()

    assert run("touch ran", stop=stop).ended == "stopped"
    assert not (tmp_path / "ran").exists()


def test_a_signal_handler_wakes_every_waiter():
    stop = Stop()
    assert not stop.wait(0.01)
    before = signal.signal(signal.SIGUSR1, lambda *_: stop.set())
    with ThreadPoolExecutor(4) as pool:
        waiters = [pool.submit(stop.wait, float("inf")) for _ in range(4)]
        signal.raise_signal(signal.SIGUSR1)
    signal.signal(signal.SIGUSR1, before)

    assert [waiter.result() for waiter in waiters] == [True] * 4


@pytest.mark.parametrize("recent_seconds", [0, 600], ids=["all processes", "recent ids"])
def test_a_detached_child_does_not_survive_success(recent_seconds, run, tmp_path, monkeypatch):
    monkeypatch.setattr(strays, "_RECENT_SECONDS", recent_seconds)

    assert run(DETACH).code == 0
    assert not is_alive((tmp_path / "pid").read_text())


def test_a_detached_child_does_not_survive_a_stop(run, tmp_path):
    stop = Stop()

    assert run(f"{DETACH}; sleep 600", stop=stop, listener=OnFirstOutput(stop.set)).ended == "stopped"
    assert not is_alive((tmp_path / "pid").read_text())


def test_a_detached_child_does_not_survive_an_exception(run, tmp_path):
    with pytest.raises(ZeroDivisionError):
        run(f"{DETACH}; sleep 600", listener=OnFirstOutput(lambda: 1 / 0))
    assert not is_alive((tmp_path / "pid").read_text())


def test_a_child_without_our_mark_is_known_by_its_session(run, tmp_path):
    run("env -i /bin/sh -c '/bin/sleep 600 & echo $!'")

    assert not is_alive((tmp_path / "out").read_text())


def test_a_child_without_mark_or_session_is_known_by_descent(run, tmp_path):
    stop = Stop()
    start = "p = subprocess.Popen(['/bin/sleep', '600'], env={}, start_new_session=True)"
    script = f"import subprocess; {start}; print(p.pid, flush=True); p.wait()"
    run(["python3", "-c", script], stop=stop, listener=OnFirstOutput(stop.set))

    assert not is_alive((tmp_path / "out").read_text())


@pytest.mark.skipif(sys.platform != "linux", reason="needs setsid")
def test_children_caught_in_the_middle_of_starting(run, tmp_path):
    def leave_one(number):
        run("setsid nohup env sleep 600 & echo $!", output=tmp_path / str(number))
        return is_alive((tmp_path / str(number)).read_text().split()[0])

    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(leave_one, range(60)))


def test_another_slots_processes_are_left_alone(run, tmp_path):
    def run_a_neighbour():
        run("sleep 600 &", output=tmp_path / "other", owner="same")
        (tmp_path / "go").touch()

    waiting = "echo ready; until test -e go; do sleep 0.01; done"

    assert run(waiting, owner="same", listener=OnFirstOutput(run_a_neighbour)).code == 0


def test_a_stranger_born_meanwhile_is_left_alone(run):
    stop, strangers = Stop(), []

    def start_a_stranger():
        strangers.append(subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True))
        stop.set()

    run("echo ready; sleep 600", stop=stop, listener=OnFirstOutput(start_a_stranger))
    strangers[0].communicate()

    assert strangers[0].returncode == 0


def test_reap_ends_what_a_killed_runner_left(run, tmp_path):
    owner = str(tmp_path)
    runner = f"""
import os, pathlib, sys
from gitstate.sandbox.process import Stop, run_process, shell
run_process(shell(sys.argv[1]), cwd=pathlib.Path(), env=os.environ, output=pathlib.Path("out"), timeout=60,
            stop=Stop(), owner={owner!r})
"""
    killed = subprocess.run([sys.executable, "-c", runner, f"{DETACH}; kill -9 $PPID"], cwd=tmp_path)
    pid = (tmp_path / "pid").read_text()

    assert killed.returncode == -signal.SIGKILL
    assert (reap(""), reap(owner + "-other"), is_alive(pid)) == (0, 0, True)
    assert reap(owner) >= 1
    assert (is_alive(pid), reap(owner)) == (False, 0)


def test_no_descriptor_leaks(run):
    before = psutil.Process().num_fds()
    for _ in range(30):
        run("true", stdin=b"x")

    assert psutil.Process().num_fds() < before + 10
