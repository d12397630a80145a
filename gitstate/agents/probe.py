"""Asking a CLI what costs nothing to ask, from inside the sandbox that its sessions get."""

import math
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from gitstate.sandbox.policy import UNCONFINED, Confinement
from gitstate.sandbox.process import CANNOT_START, Stop, run_process, tail

_SECONDS = 30
_OUTPUT_LIMIT = 1 << 16


class Reply(NamedTuple):
    """What a command of the CLI said."""

    code: int
    stdout: bytes
    output: str
    """Both stdout and stderr."""


class Probe:
    """A place to run a CLI's status commands. Each is run once, and its reply is kept."""

    def __init__(self, env: Mapping[str, str], cwd: Path, confinement: Confinement = UNCONFINED) -> None:
        """`cwd` is an empty folder, where the CLI finds no project's hooks to run."""
        self.env, self.cwd, self.confinement = env, cwd, confinement
        self._replies: dict[tuple[str, ...], Reply] = {}

    def ask(self, *argv: str) -> Reply:
        if argv not in self._replies:
            with tempfile.NamedTemporaryFile() as file:
                log, listener = Path(file.name), _Stdout()
                exit = run_process(
                    argv,
                    cwd=self.cwd,
                    env=self.env,
                    output=log,
                    timeout=_SECONDS,
                    stop=Stop(),
                    listener=listener,
                    confinement=self.confinement,
                )
                self._replies[argv] = Reply(exit.code, listener.heard, tail(log, _OUTPUT_LIMIT).strip())
        return self._replies[argv]

    def why_not_started(self) -> str:
        """Why one of the commands that were asked for could not be run at all, or nothing."""
        return next((reply.output for reply in self._replies.values() if reply.code in CANNOT_START), "")


class _Stdout:
    heard = b""

    def hear(self, chunk: bytes, *, is_stdout: bool) -> None:
        if is_stdout:
            self.heard = (self.heard + chunk)[-_OUTPUT_LIMIT:]

    def patience(self, pid: int) -> float:
        return math.inf
