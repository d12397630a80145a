"""`TG_STATUS_FILE` and `TG_LOG`: a run as supervisors and `tail -f` see it."""

import json
import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from gitstate.agents.backend import Failure, Outcome
from gitstate.errors import GrindError
from gitstate.files import write_atomically
from gitstate.runner.context import Run, Update

_TIME = "%Y-%m-%dT%H:%M:%S%z"


class StatusFile:
    """Has taskgrind's fields, phases and results."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._lock = threading.Lock()
        self._session = {
            "number": 0,
            "result": "none",
            "exit_code": None,
            "shipped": 0,
            "duration_seconds": 0,
            "completed_at": "",
        }
        self._last: Outcome | None = None
        self._landed_before = 0
        self.reason: str | None = None
        try:
            self._write()
        except OSError as error:
            raise GrindError(
                f"cannot write the status file {run.settings.status_file}: {error.strerror}"
            ) from None

    def listen(self, update: Update) -> None:
        if update.kind in ("state", "landed"):
            with self._lock, suppress(OSError):
                self._write()

    def _write(self) -> None:
        run, tally = self._run, self._run.tally
        if not run.settings.status_file:
            return
        if (outcome := tally.last_session) and outcome is not self._last:
            self._last, self._landed_before = outcome, len(tally.landed)
            self._session = {
                "number": tally.sessions,
                "result": _result(outcome.failure),
                "exit_code": outcome.exit_code,
                "duration_seconds": round(outcome.seconds),
                "completed_at": time.strftime(_TIME),
            }
        try:
            agent = run.roster.choices("implement", None, run.steering.model())[0]
            backend, model = agent.backend.name, agent.model
        except GrindError:
            backend, model = run.settings.backend, run.settings.model
        status = {
            "repo": str(run.repository.checkout or run.repository.common_dir),
            "pid": os.getpid(),
            "slot": min(run.slots, default=0),
            "backend": backend,
            "skill": run.settings.skill,
            "model": model,
            "session": tally.started_sessions,
            "remaining_minutes": max(int(run.deadline - time.time()) // 60, 0),
            "current_phase": run.phase,
            "terminal_reason": self.reason,
            "updated_at": time.strftime(_TIME),
            "last_session": self._session | {"shipped": len(tally.landed) - self._landed_before},
        }
        write_atomically(
            Path(run.settings.status_file).absolute(), json.dumps(status, indent=2).encode(), mode=0o644
        )


def _result(failure: Failure | None) -> str:
    if failure in (Failure.timeout, Failure.idle):
        return "timeout"
    if failure in (Failure.network, Failure.overload, Failure.rate_limit, Failure.usage_limit):
        return "network_wait"
    return "failure" if failure else "completed"


class RunLog:
    def __init__(self, run: Run) -> None:
        name = f"{time.strftime('%Y%m%dT%H%M%S')}-{os.getpid()}.log"
        self.path = Path(run.settings.log or run.workspace.folder / "logs" / "runs" / name)
        self._redact = run.store.redact
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        except OSError as error:
            raise GrindError(f"cannot write the log {self.path}: {error.strerror}") from None

    def listen(self, update: Update) -> None:
        if update.kind not in ("activity", "idle", "state"):
            self.write(f"{update.kind} {update.task}: {update.text}" if update.task else update.text)

    def write(self, text: str) -> None:
        line = "".join(c if c.isprintable() else " " for c in self._redact(text))
        with suppress(OSError):
            os.write(self._descriptor, f"{time.strftime(_TIME)} {line}\n".encode())

    def close(self) -> None:
        os.close(self._descriptor)
