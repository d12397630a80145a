"""Commands that take too long for a request. Each is a process of its own, which outlives the board."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gitstate.actions.transcripts import logs_folder
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.files import read_if_present
from gitstate.model.text import clip, safe

_SHOWN_SECONDS = 3600
_MOST_SHOWN = 5
_MOST_READ = 2**20
_LONGEST_OUTPUT = 1500


@dataclass
class Job:
    """One command that the board has started, and how it went."""

    name: str
    title: str
    is_quiet: bool
    """Whether it is shown only if it fails."""
    ended: float = 0
    has_failed: bool = False
    output: str = ""


class Jobs:
    """Starts commands, and keeps the latest of each name for the pages to show."""

    def __init__(self, workspace: Workspace, on_change: Callable[[], None]) -> None:
        self._workspace = workspace
        self._on_change = on_change
        self._latest: dict[str, Job] = {}
        self._lock = threading.Lock()

    def start(self, job: Job, arguments: Sequence[str], environ: Mapping[str, str]) -> None:
        path = logs_folder(self._workspace) / "runs" / f"board-{os.urandom(4).hex()}.log"
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with self._lock:
            if (same := self._latest.get(job.name)) and not (same.ended or job.is_quiet):
                raise GrindError(f"that is under way already: {same.title}")
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as output:
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "git_grind", *arguments],
                    env=environ,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
            self._latest.pop(job.name, None)
            self._latest[job.name] = job
        threading.Thread(target=self._follow, args=(job, process, path), daemon=True).start()
        self._on_change()

    def shown(self) -> list[Job]:
        """Latest first."""
        with self._lock:
            recent = [x for x in self._latest.values() if not 0 < x.ended < time.time() - _SHOWN_SECONDS]
        return [job for job in reversed(recent) if job.has_failed or not job.is_quiet][:_MOST_SHOWN]

    def _follow(self, job: Job, process: "subprocess.Popen[bytes]", path: Path) -> None:
        code = process.wait()
        text = safe((read_if_present(path, _MOST_READ) or b"").decode(errors="replace"))
        self._workspace.screen.learn()
        job.output = clip(self._workspace.store.redact(text).strip(), _LONGEST_OUTPUT)
        if job.is_quiet and not code:
            path.unlink(missing_ok=True)
        job.has_failed, job.ended = code != 0, time.time()
        self._on_change()
