"""Chooses a backend and runs one session of it."""

import math
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from gitstate.agents.acp.backend import Acp
from gitstate.agents.backend import (
    ANSWER_LIMIT,
    DETAIL_LIMIT,
    Backend,
    Cli,
    Failure,
    Outcome,
    Progress,
    Reader,
    Request,
)
from gitstate.agents.claude_code import ClaudeCode
from gitstate.agents.codex import Codex
from gitstate.agents.command import Command
from gitstate.agents.devin import Devin
from gitstate.agents.gemini import Gemini
from gitstate.agents.opencode import OpenCode
from gitstate.agents.pi import Pi
from gitstate.errors import GrindError, UsageError
from gitstate.model.text import flat
from gitstate.model.usage import Usage
from gitstate.sandbox.process import Exit, Stop, run_process, tail

CLIS: dict[str, type[Cli]] = {cli.name: cli for cli in (ClaudeCode, Codex, OpenCode, Pi, Gemini, Devin)}
BACKEND_NAMES = (*CLIS, Acp.name, Command.name)
LINGER_SECONDS = 5.0
"""How long a CLI may take to exit after its result."""
_ACTIVITY_LIMIT = 120
_ASK_EVERY = 1.0

Watch = Callable[[Progress], bool]


def find_backend(
    name: str, agent_command: str, path: str, programs: Mapping[str, str] | None = None
) -> Backend:
    """The backend of this name.

    With no name: the agent command if there is one, else the first CLI in `programs` or on `path`.
    """
    name = next((cli.name for cli in CLIS.values() if cli.program == name), name)
    if name in (Command.name, Acp.name) or (agent_command and not name):
        if not agent_command:
            raise GrindError(f"the {name} backend has no command; give one with --agent-command CMD")
        return Acp(agent_command, path) if name == Acp.name else Command(agent_command)
    if name and name not in CLIS:
        raise UsageError(f"unknown backend {name!r}; choose from {', '.join(BACKEND_NAMES)}")
    wanted = [CLIS[name]] if name else list(CLIS.values())
    sought = {cli: (programs or {}).get(cli.name) or cli.program for cli in wanted}
    for cli, program in sought.items():
        if executable := shutil.which(program, path=path):
            return cli(str(Path(executable).absolute()))
    raise GrindError(
        f"no coding agent found on PATH (looked for {', '.join(sought.values())}); "
        f"install one ({wanted[0].install}), or name any program with --agent-command CMD. "
        "To keep that for every run: git config grind.agentCommand CMD"
    )


def run_session(
    backend: Backend,
    request: Request,
    stop: Stop,
    watch: Watch | None = None,
    grace: float = 0,
    is_called_off: Callable[[], bool] = lambda: False,
) -> Outcome:
    """Runs one session of an agent to its end.

    `watch` runs in this thread. False ends the session, unless the agent has already given its result.

    `is_called_off` is asked every second, even while the agent is silent.
    """
    launch, reader = backend.launch(request), backend.reader()
    session = _Session(request, reader, watch, is_called_off)
    stdin, began = request.prompt if launch.stdin is None else launch.stdin, time.time()
    with reader.input(request, stdin.encode(errors="replace")) as source:
        exit = run_process(
            launch.argv,
            cwd=request.cwd,
            env=launch.env,
            output=request.transcript,
            timeout=request.timeout,
            stop=stop,
            stdin=source,
            owner=request.owner,
            listener=session,
            grace=grace if backend.reports_when_interrupted else 0,
            cancel=reader.cancel,
            confinement=request.confinement,
        )
    if exit.ended == "exited":
        reader.close(exit.code)
    failure, detail = session.judge(exit)
    return Outcome(
        answer=reader.answer[-ANSWER_LIMIT:],
        usage=reader.usage + reader.count_unreported(request.env),
        model=reader.model or request.model,
        seconds=exit.seconds,
        exit_code=exit.code,
        failure=failure,
        detail=detail[:DETAIL_LIMIT],
        resets_at=reader.resets_at if failure in (Failure.usage_limit, Failure.rate_limit) else None,
        refused_writes=tuple(sorted(set(_unwritten(reader.refused_writes, request.cwd, began)))),
    )


def _unwritten(paths: Iterable[str], worktree: Path, since: float) -> Iterator[str]:
    """Those of the paths that lie in the worktree, and that were not then written in some other way."""
    top = Path(os.path.realpath(worktree))
    for path in (Path(os.path.realpath(top / name)) for name in paths if name and "\0" not in name):
        if top in path.parents and not (os.path.exists(path) and path.stat().st_ctime > since):
            yield str(path.relative_to(top))


class _Session:
    """Listens to a running agent and decides when to give up on it."""

    def __init__(
        self, request: Request, reader: Reader, watch: Watch | None, is_called_off: Callable[[], bool]
    ) -> None:
        self._request, self._reader, self._watch = request, reader, watch
        self._is_called_off, self._was_called_off = is_called_off, False
        self._ask_at = time.monotonic() + _ASK_EVERY
        self._last_sign_of_life = time.monotonic()
        self._exit_by = math.inf
        self._recover_by = time.monotonic() + reader.greeting_seconds
        self._progress = Progress("", reader.usage)
        self._unreported = Usage()
        self._stderr = b""
        self._is_over_budget = False
        self._standing = self._read_standing()

    def hear(self, chunk: bytes, *, is_stdout: bool) -> None:
        reader = self._reader
        now = self._last_sign_of_life = time.monotonic()
        if not is_stdout:
            self._stderr = (self._stderr + chunk)[-DETAIL_LIMIT:]
        for _ in reader.feed(chunk) if is_stdout else reader.feed_stderr(chunk):
            is_retrying = reader.failure and reader.failure.is_providers
            self._exit_by = min(self._exit_by, now + LINGER_SECONDS) if reader.finished else math.inf
            self._recover_by = min(self._recover_by, now + reader.retry_seconds) if is_retrying else math.inf
            self._report()

    def patience(self, pid: int) -> float:
        now, idle_timeout = time.monotonic(), self._request.idle_timeout or math.inf
        self._standing = self._read_standing()
        if now >= self._ask_at:
            self._was_called_off, self._ask_at = self._is_called_off(), now + _ASK_EVERY
            if (unreported := self._reader.count_unreported(self._request.env)) != self._unreported:
                self._unreported, self._last_sign_of_life = unreported, now
                self._report()
        if self._is_over_budget or self._was_called_off:
            return 0
        if now >= self._last_sign_of_life + idle_timeout and self._reader.is_working(pid):
            self._last_sign_of_life = now
        return (
            min(self._ask_at, self._exit_by, self._recover_by, self._last_sign_of_life + idle_timeout) - now
        )

    def judge(self, exit: Exit) -> tuple[Failure | None, str]:
        # What a CLI says in reply to our signal does not count.
        finished, failure, detail = self._read_standing() if exit.ended == "exited" else self._standing
        if self._is_over_budget:
            return Failure.budget, "the session reached its spending limit"
        if finished and not failure:
            return None, ""
        if exit.ended == "stopped" or self._was_called_off:
            return Failure.stopped, "the session was stopped"
        if exit.ended == "exited" or finished or (failure and failure.is_providers):
            return failure or Failure.crashed, detail or self._last_words(exit)
        if exit.ended == "timeout":
            return Failure.timeout, f"the session reached its time limit of {self._request.timeout:.0f} s"
        return Failure.idle, f"the agent was silent for {self._request.idle_timeout:g} s with no tool running"

    def _read_standing(self) -> tuple[bool, Failure | None, str]:
        return self._reader.finished, self._reader.failure, self._reader.detail

    def _report(self) -> None:
        line = self._reader.activity.lstrip().partition("\n")[0][:_ACTIVITY_LIMIT]
        progress = Progress(flat(line), self._reader.usage + self._unreported)
        if self._watch and progress != self._progress and not self._is_over_budget:
            self._progress = progress
            self._is_over_budget = not self._watch(progress) and not self._reader.finished

    def _last_words(self, exit: Exit) -> str:
        how = f"was killed by signal {-exit.code}" if exit.code < 0 else f"exited with code {exit.code}"
        room = DETAIL_LIMIT - 100
        words = self._stderr[-room:].decode(errors="replace").strip() or tail(self._request.transcript, room)
        return f"the agent {how}: {words.strip()}".removesuffix(": ")
