"""Runs one program under a deadline, with its output on disk and nothing left running afterwards."""

import math
import os
import selectors
import signal
import subprocess
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal, Protocol

from msgspec import Struct

from gitstate.sandbox.bounded_log import BoundedLog
from gitstate.sandbox.policy import UNCONFINED, Confinement
from gitstate.sandbox.strays import end_family, new_marker, reap

__all__ = ["CANNOT_START", "Exit", "Listener", "Stop", "reap", "run_process", "shell", "tail"]

NOT_EXECUTABLE, NOT_FOUND = CANNOT_START = 126, 127
_CHUNK = 1 << 16
_PIPE_CAPACITY = 1 << 20
_LONGEST_POLL = 86400.0

Ending = Literal["exited", "timeout", "stopped", "dismissed"]


class Exit(Struct, frozen=True):
    """How a program ended, and how long it ran."""

    code: int
    """Negative for a signal. As in a shell, 126 or 127 if the program could not be started."""
    ended: Ending
    """`dismissed` when the listener's patience ran out."""
    seconds: float


class Stop:
    """A request to stop, as a flag that can be waited on.

    It takes no lock, so a signal handler may set it. Its pipe stays readable once it is set.
    """

    def __init__(self) -> None:
        self._is_set = False
        self._read, self._write = os.pipe()
        for descriptor in self._read, self._write:
            weakref.finalize(self, os.close, descriptor).atexit = False

    def set(self) -> None:
        if not self._is_set:
            self._is_set = True
            os.write(self._write, b"!")

    def is_set(self) -> bool:
        return self._is_set

    def wait(self, timeout: float | None = None) -> bool:
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        with selectors.PollSelector() as selector:
            selector.register(self, selectors.EVENT_READ)
            while not self._is_set and (left := deadline - time.monotonic()) > 0:
                selector.select(min(left, _LONGEST_POLL))
        return self._is_set

    def fileno(self) -> int:
        return self._read


class Listener(Protocol):
    """Follows a program's output as it is written to disk."""

    def hear(self, chunk: bytes, *, is_stdout: bool) -> None: ...

    def patience(self, pid: int) -> float:
        """Seconds until it wants to be asked again. Zero or less ends the program."""


def shell(command: str) -> list[str]:
    return ["/bin/sh", "-c", command]


def tail(path: Path, limit: int) -> str:
    """The last `limit` bytes of a file."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - limit))
        return file.read(limit).decode(errors="replace")


def run_process(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    output: Path,
    timeout: float,
    stop: Stop,
    stdin: bytes | int = b"",
    owner: str = "",
    listener: Listener | None = None,
    grace: float = 0,
    cancel: Callable[[], bool] = lambda: False,
    confinement: Confinement = UNCONFINED,
) -> Exit:
    """Replaces `output` with the program's stdout and stderr. `owner` is the name to `reap` it by.

    `stdin` is the input itself, or a descriptor to read it from.

    With a `grace`, a program that has to be ended first gets SIGINT and that many seconds. It gets no signal
    if `cancel` could tell it in another way.
    """
    started = time.monotonic()
    marker = new_marker()
    output.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        file = stack.enter_context(open(output, "w+b", opener=lambda path, mode: os.open(path, mode, 0o600)))
        os.fchmod(file.fileno(), 0o600)
        log = BoundedLog(file)
        if stop.is_set():
            return Exit(-signal.SIGTERM, "stopped", 0.0)
        source = stdin if isinstance(stdin, int) else stack.enter_context(_input_file(stdin))
        exited = Stop()
        try:
            child = confinement.spawn(
                argv,
                cwd=cwd,
                env={**env, "PWD": str(cwd.absolute()), marker: owner},
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if listener else subprocess.STDOUT,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            log.write(f"cannot start {argv[0]}: {error}\n".encode(errors="replace"))
            code = NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE
            return Exit(code, "exited", time.monotonic() - started)
        stack.enter_context(child)
        try:
            threading.Thread(target=_announce_exit, args=(child, exited), daemon=True).start()
            pump = _Pump(child, log, listener, stop, exited)
            ended = pump.run(started + timeout)
            if ended != "exited" and grace:
                if not cancel():
                    _interrupt(child, confinement)
                pump.linger(time.monotonic() + grace)
        finally:
            end_family(child.pid, marker, started)
        pump.drain()
    return Exit(child.returncode, ended, time.monotonic() - started)


@contextmanager
def _input_file(content: bytes) -> Iterator[int]:
    """A file, unlike a pipe, cannot block us when the program does not read it."""
    if not content:
        yield subprocess.DEVNULL
        return
    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        yield file.fileno()


def _interrupt(child: subprocess.Popen[bytes], confinement: Confinement) -> None:
    program = confinement.mechanism.program_of(child)
    if child.returncode is None:
        with suppress(ProcessLookupError):
            os.kill(program, signal.SIGINT)


def _announce_exit(child: subprocess.Popen[bytes], exited: Stop) -> None:
    child.wait()
    exited.set()


class _Pump:
    """Copies output to the log. The program's exit ends it: a grandchild may hold the pipes open for ever."""

    def __init__(
        self,
        child: subprocess.Popen[bytes],
        log: BoundedLog,
        listener: Listener | None,
        stop: Stop,
        exited: Stop,
    ) -> None:
        self._pid, self._log, self._listener = child.pid, log, listener
        self._stop, self._exited = stop, exited
        self._is_stdout = {
            pipe.fileno(): pipe is child.stdout for pipe in (child.stdout, child.stderr) if pipe
        }
        self._selector = selectors.PollSelector()
        for descriptor in *self._is_stdout, stop.fileno(), exited.fileno():
            self._selector.register(descriptor, selectors.EVENT_READ)
        for pipe in self._is_stdout:
            os.set_blocking(pipe, False)

    def run(self, deadline: float) -> Ending:
        while not self._exited.is_set():
            if self._stop.is_set():
                return "stopped"
            if (left := deadline - time.monotonic()) <= 0:
                return "timeout"
            if (patience := self._listener.patience(self._pid) if self._listener else left) <= 0:
                return "dismissed"
            self._poll(min(left, patience))
        return "exited"

    def linger(self, deadline: float) -> None:
        """Goes on copying, so that a full pipe cannot hold back the program's last words."""
        self._selector.unregister(self._stop.fileno())
        while not self._exited.is_set() and (left := deadline - time.monotonic()) > 0:
            self._poll(left)

    def drain(self) -> None:
        """Takes what the pipes hold, and no more: a writer that we may not end could go on for ever."""
        for pipe in self._is_stdout:
            with suppress(BlockingIOError):
                for _ in range(_PIPE_CAPACITY // _CHUNK):
                    if not self._copy(pipe):
                        break

    def _poll(self, seconds: float) -> None:
        for key, _ in self._selector.select(min(seconds, _LONGEST_POLL)):
            if key.fd in self._is_stdout and not self._copy(key.fd):
                self._selector.unregister(key.fd)

    def _copy(self, pipe: int) -> bool:
        if chunk := os.read(pipe, _CHUNK):
            self._log.write(chunk)
            if self._listener:
                self._listener.hear(chunk, is_stdout=self._is_stdout[pipe])
        return bool(chunk)
