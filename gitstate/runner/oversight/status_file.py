"""`TG_STATUS_FILE` and `TG_LOG`: a run as supervisors and `tail -f` see it."""

import json
import os
import threading
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from gitstate.actions.workspace import Workspace
from gitstate.agents.backend import Failure, Outcome
from gitstate.errors import GrindError
from gitstate.files import write_atomically
from gitstate.model.text import flat
from gitstate.runner.context import Run
from gitstate.runner.updates import Update

_TIME = "%Y-%m-%dT%H:%M:%S%z"
_PHASES: dict[str, str] = {
    "starting": "startup",
    "checking_in": "preflight",
    "syncing": "git_sync",
    "not_following": "git_sync_skipped",
    "working": "running_session",
    "sweeping": "running_sweep",
    "session_over": "session_complete",
    "cooling_down": "cooldown",
    "waiting_for_network": "waiting_for_network",
    "network_back": "network_restored",
    "waiting_for_others": "blocked_wait",
    "waiting_for_tasks": "queue_empty_wait",
    "queue_refilled": "queue_refilled",
}
"""taskgrind's name for each `Activity`."""
_REASONS_THAT_ARE_PHASES = ("queue_empty", "all_tasks_blocked", "deadline_expired", "audit_focus_blocked")


class _Session(msgspec.Struct):
    number: int = 0
    result: str = "none"
    exit_code: int | None = None
    shipped: int = 0
    duration_seconds: int = 0
    completed_at: str = ""


class _Status(msgspec.Struct):
    """The contents of the status file, with taskgrind's fields, phases and results."""

    repo: str
    pid: int
    backend: str
    skill: str
    model: str
    slot: int = 0
    session: int = 0
    remaining_minutes: int = 0
    current_phase: str = "failed"
    terminal_reason: str | None = None
    updated_at: str = ""
    last_session: _Session = msgspec.field(default_factory=_Session)


class StatusFile:
    """Keeps the file that a supervisor polls up to date."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._lock = threading.Lock()
        self._session = _Session()
        self._last: Outcome | None = None
        self._landed_before = 0
        self._phase = _PHASES["starting"]
        self._reason: str | None = None
        try:
            self._update()
        except OSError as error:
            path = run.settings.status_file
            raise GrindError(f"cannot write the status file {path}: {error.strerror}") from None

    def listen(self, update: Update) -> None:
        if update.kind in ("state", "landed"):
            self._enter(_PHASES[update.text] if update.kind == "state" else "")

    def close(self, reason: str | None, *, has_failed: bool) -> None:
        self._reason = reason
        if reason in _REASONS_THAT_ARE_PHASES:
            self._enter(reason)
        self._enter("failed" if has_failed else "complete")

    def _enter(self, phase: str) -> None:
        with self._lock, suppress(OSError):
            self._phase = phase or self._phase
            self._update()

    def _update(self) -> None:
        run, tally = self._run, self._run.tally
        if not run.settings.status_file:
            return
        if (outcome := tally.last_session) and outcome is not self._last:
            self._last, self._landed_before = outcome, len(tally.landed)
            result, seconds = _result(outcome.failure), round(outcome.seconds)
            self._session = _Session(
                tally.sessions, result, outcome.exit_code, 0, seconds, time.strftime(_TIME)
            )
        facts: dict[str, object] = {
            "slot": min(run.tally.slots, default=0),
            "session": tally.started_sessions,
            "remaining_minutes": max(int(run.control.deadline - time.time()) // 60, 0),
            "current_phase": self._phase,
            "terminal_reason": self._reason,
            "last_session": replace(self._session, shipped=len(tally.landed) - self._landed_before),
        }
        with suppress(GrindError):  # Preflight reports it.
            choices = run.roster.choices("implement", None, run.steering.model())
            agent = next(filter(run.roster.is_free, choices), choices[0])
            facts |= {"backend": agent.backend.name, "model": agent.model}
        _write(run.workspace, facts)


def report_refusal(workspace: Workspace) -> None:
    """Writes the status file for a run that failed to begin, so that no supervisor goes by the last one."""
    if workspace.settings.status_file:
        with suppress(OSError):
            _write(workspace, {})


def _write(workspace: Workspace, facts: dict[str, object]) -> None:
    settings, repository = workspace.settings, workspace.repository
    path = Path(os.path.realpath(os.path.expanduser(settings.status_file)))
    if path.exists() and not path.is_file():  # Replacing /dev/null, say, would break the machine.
        raise OSError(0, "it is not a plain file")
    repo = str(repository.checkout or repository.common_dir)
    status = _Status(repo, os.getpid(), settings.backend, settings.skill, settings.model)
    document = msgspec.to_builtins(replace(status, updated_at=time.strftime(_TIME), **facts))
    write_atomically(path, json.dumps(document, indent=2).encode(), mode=0o644)


def one_line(run: Run, text: str) -> str:
    """The text on one line for a log or a notice: no credential, and nothing that commands a terminal."""
    return flat(run.store.redact(text))


def _result(failure: Failure | None) -> str:
    if failure in (Failure.timeout, Failure.idle):
        return "timeout"
    if failure in (Failure.network, Failure.overload, Failure.rate_limit, Failure.usage_limit):
        return "network_wait"
    return "failure" if failure else "completed"


class RunLog:
    """Writes a run's updates to its log file, a line at a time."""

    def __init__(self, run: Run) -> None:
        name = f"{time.strftime('%Y%m%dT%H%M%S')}-{os.getpid()}.log"
        self.path = Path(os.path.expanduser(run.settings.log) or run.workspace.folder / "logs/runs" / name)
        self._run = run
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        except OSError as error:
            raise GrindError(f"cannot write the log {self.path}: {error.strerror}") from None

    def listen(self, update: Update) -> None:
        if update.kind not in ("activity", "idle", "state"):
            self.write(f"{update.kind} {update.task}: {update.text}" if update.task else update.text)

    def write(self, text: str) -> None:
        with suppress(OSError):
            os.write(self._descriptor, f"{time.strftime(_TIME)} {one_line(self._run, text)}\n".encode())

    def close(self) -> None:
        os.close(self._descriptor)
