"""Starts `git grind` as a fork of a Python that has imported it already.

Imports are more than half of what the suite's commands cost. The fork is a process of its own, with the
caller's folder, variables and pipes, and runs the same `main`. A call that needs more is started cold.
"""

import gc
import io
import json
import os
import selectors
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from importlib import import_module
from pathlib import Path

LANG = "C.UTF-8"
# Python and the C library read these as they start, and the last is looked for from outside the process.
_READ_AT_START = ("PYTHON", "LC_", "LD_", "TZ", "GIT_EXEC_PATH", "GIT_TRACE", "GRIND_PROCESS_")
# Few commands need these, and each fork would pay for their size.
_LEFT_OUT = ("__main__", ".web", ".mcp", ".acp.client", ".gitea")
_LONGEST_REQUEST = 1 << 16


class WarmPython:
    """The waiting Python. It stands for the `git grind` in the folder `programs`, one command at a time."""

    def __init__(self, programs):
        self._programs = programs
        self._exec_path = subprocess.check_output(
            [programs / "git", "--exec-path"], env={}, text=True
        ).strip()
        self._is_busy = threading.Lock()
        self._server = None

    def run(self, argv, options):
        """What `subprocess.run` would give with text captured, or None if it has to be started cold."""
        env = dict(options.get("env", os.environ))
        if argv[:2] != ("git", "grind") or not self._can_stand_in(argv[2:], options, env):
            return None
        # What git does for the programs that it starts.
        env |= {"GIT_EXEC_PATH": self._exec_path, "PATH": f"{self._exec_path}:{env['PATH']}"}
        words = [os.fsdecode(word) for word in (self._programs / "git-grind", *argv[2:])]
        request = json.dumps([words, os.path.abspath(options["cwd"]), env], default=os.fspath).encode()
        if len(request) > _LONGEST_REQUEST or not self._is_busy.acquire(blocking=False):
            return None
        try:
            return self._fork(argv, request, options["timeout"])
        finally:
            self._is_busy.release()

    def close(self):
        if self._server:
            self._socket.close()
            self._server.communicate()

    def _can_stand_in(self, arguments, options, env):
        return (
            options.keys() <= {"cwd", "env", "stdin", "timeout"}
            and options.get("stdin") == subprocess.DEVNULL
            and "--help" not in arguments[:1]  # Git answers that itself.
            and env.get("LANG") == LANG
            and not any(name.startswith(_READ_AT_START) for name in env)
            and all(
                shutil.which(name, path=env.get("PATH", "")) == str(self._programs / name)
                for name in ("git", "git-grind")
            )
        )

    def _start(self):
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            argv = sys.executable, "-P", __file__
            # Python looks at the kind of its standard output as it starts, and the forks' is a pipe.
            pipes = {"stdin": theirs, "stdout": subprocess.PIPE}
            self._server = subprocess.Popen(argv, cwd="/", env={"LANG": LANG}, **pipes)

    def _fork(self, argv, request, timeout):
        if not self._server:
            self._start()
        (stdout, to_stdout), (stderr, to_stderr) = os.pipe(), os.pipe()
        socket.send_fds(self._socket, [request], [to_stdout, to_stderr])
        os.close(to_stdout)
        os.close(to_stderr)
        pid = int(self._socket.recv(32))
        heard = {stdout: b"", stderr: b"", self._socket.fileno(): b""}
        try:
            if not self._listen(heard, time.monotonic() + timeout):
                raise subprocess.TimeoutExpired(argv, timeout, heard[stdout], heard[stderr])
        finally:
            os.close(stdout)
            os.close(stderr)
            if not (answer := heard[self._socket.fileno()]):
                os.kill(pid, signal.SIGKILL)
                self._socket.recv(32)
        code = int(answer)
        texts = (io.TextIOWrapper(io.BytesIO(heard[pipe]), "utf-8").read() for pipe in (stdout, stderr))
        return subprocess.CompletedProcess(argv, code if code >= 0 else 128 - code, *texts)

    def _listen(self, heard, deadline):
        """Reads the exit code, and both pipes to their ends. False if the time runs out."""
        with selectors.PollSelector() as selector:
            for descriptor in heard:
                selector.register(descriptor, selectors.EVENT_READ)
            while selector.get_map():
                if (left := deadline - time.monotonic()) <= 0:
                    return False
                for key, _ in selector.select(left):
                    heard[key.fd] += (chunk := os.read(key.fd, 1 << 20))
                    if not chunk or key.fd == self._socket.fileno():
                        selector.unregister(key.fd)
        return True


def _import_the_program():
    for package in map(import_module, ("gitstate", "git_grind")):
        root = Path(package.__file__).parent
        for path in sorted(root.rglob("*.py")):
            name = ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__")
            if not any(part in name for part in _LEFT_OUT):
                import_module(name)
    gc.freeze()


def _serve():
    """Returns only in a fork, with its request. The server ends when the tests close their end."""
    with socket.socket(fileno=os.dup(0)) as tests:
        while True:
            request, pipes, _, _ = socket.recv_fds(tests, _LONGEST_REQUEST, 2)
            if not request:
                sys.exit()
            if not (pid := os.fork()):
                return *json.loads(request), pipes
            for pipe in pipes:
                os.close(pipe)
            tests.send(b"%d" % pid)
            tests.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _become(argv, cwd, env, pipes):
    for number, descriptor in enumerate((os.open(os.devnull, os.O_RDWR), *pipes)):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = argv


if __name__ == "__main__":
    _import_the_program()
    _become(*_serve())
    import_module("git_grind.main").main()
