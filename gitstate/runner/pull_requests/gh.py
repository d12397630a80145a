"""Starting `gh api`. Text goes in as JSON on stdin, so none of it can become a flag."""

import json
import math
import tempfile
from collections.abc import Mapping
from pathlib import Path

from gitstate.errors import GrindError
from gitstate.runner.context import Run
from gitstate.runner.control import Interrupted
from gitstate.sandbox.process import CANNOT_START, run_process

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


def post(run: Run, host: str, endpoint: str, body: Mapping[str, object]) -> bytes:
    environ = {name: value for name, value in run.repository.environ.items() if name not in _DECORATING}
    output, limit = _Output(), run.settings.git_sync_timeout
    with tempfile.TemporaryDirectory() as folder:
        exit = run_process(
            ["gh", "api", f"--hostname={host}", "--method=POST", "--input=-", endpoint],
            stdin=json.dumps(body).encode(),
            cwd=Path(folder),
            env=environ | _UNATTENDED,
            output=Path(folder, "output"),
            timeout=limit,
            stop=run.control.stop,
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
    said = " ".join(run.store.redact(output.complaint.decode(errors="replace")).split()).removeprefix("gh: ")
    if exit.code == _NEEDS_LOGIN or "HTTP 401" in said:
        raise GhError(f"gh is not logged in to {host}; run: gh auth login --hostname {host}")
    raise GhError(f"gh failed on {host}: {said[:1000] or f'exit code {exit.code}'}")
