"""Starting `gh api`. Text goes in as JSON on stdin, so none of it can become a flag."""

import json
import math
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from gitstate.errors import GrindError, Interrupted
from gitstate.sandbox.process import CANNOT_START, Stop, run_process

_UNATTENDED = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1"}
# These would put colours or a trace into what we read.
_DECORATING = ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG")
_NEEDS_LOGIN = 4


class GhError(GrindError):
    """`gh` is missing, or the host did not answer, or said no."""


class _Output:
    def __init__(self) -> None:
        self.answer, self.complaint = bytearray(), bytearray()

    def hear(self, chunk: bytes, *, is_stdout: bool) -> None:
        (self.answer if is_stdout else self.complaint).extend(chunk)

    def patience(self, pid: int) -> float:
        return math.inf


class Gh(NamedTuple):
    """How to start `gh`: its variables, its time limit, and what ends it sooner."""

    environ: Mapping[str, str]
    timeout: float
    stop: Stop
    redact: Callable[[str], str]


def post(gh: Gh, host: str, endpoint: str, body: Mapping[str, object]) -> bytes:
    environ = {name: value for name, value in gh.environ.items() if name not in _DECORATING}
    output, limit = _Output(), gh.timeout
    with tempfile.TemporaryDirectory() as folder:
        exit = run_process(
            ["gh", "api", f"--hostname={host}", "--method=POST", "--input=-", endpoint],
            stdin=json.dumps(body).encode(),
            cwd=Path(folder),
            env=environ | _UNATTENDED,
            output=Path(folder, "output"),
            timeout=limit,
            stop=gh.stop,
            listener=output,
        )
    if exit.ended == "stopped":
        raise Interrupted
    if exit.ended == "timeout":
        raise GhError(f"{host} gave gh no answer within {limit:g} s")
    if exit.code in CANNOT_START:
        raise GhError("pull requests need gh, which is not on PATH; install it from https://cli.github.com")
    if not exit.code:
        return bytes(output.answer)
    said = " ".join(gh.redact(output.complaint.decode(errors="replace")).split()).removeprefix("gh: ")
    if exit.code == _NEEDS_LOGIN or "HTTP 401" in said:
        raise GhError(f"gh is not logged in to {host}; run: gh auth login --hostname {host}")
    raise GhError(f"gh failed on {host}: {said[:1000] or f'exit code {exit.code}'}")
