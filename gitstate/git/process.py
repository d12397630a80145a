"""Starting git."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import BinaryIO

from gitstate.errors import GrindError

# Git sets these for hooks and aliases. Inherited, they would aim a command at the wrong repository.
_LOCATION_VARIABLES = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_IMPLICIT_WORK_TREE"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH"),
)
NO_HOOKS = ("-c", "core.hooksPath=/dev/null")
NO_MAINTENANCE = ("-c", "maintenance.auto=false")


class GitError(GrindError):
    """A git command failed. `output` is what it printed."""

    def __init__(self, arguments: tuple[str, ...], output: str) -> None:
        command = next(word for word in arguments if not word.startswith("-") and "=" not in word)
        super().__init__(f"git {command} failed: {output}")
        self.output = output


def unlocated(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environ.items() if name not in _LOCATION_VARIABLES}


def decode(data: bytes) -> str:
    """Keeps any bytes in a path intact."""
    return os.fsdecode(data)


def split_paths(output: bytes) -> list[str]:
    return decode(output).split("\0")[:-1]


class Running:
    """A git command under way, so that several can overlap."""

    def __init__(self, process: "subprocess.Popen[bytes]", arguments: tuple[str, ...]) -> None:
        self.process = process
        self._arguments = arguments

    def output(self, input: bytes | None = None, timeout: float | None = None) -> bytes:
        try:
            out, err = self.process.communicate(input, timeout)
        except subprocess.TimeoutExpired:
            # With its group, since ssh or a remote helper would keep the pipes open.
            os.killpg(self.process.pid, signal.SIGTERM)
            with self.process:
                raise GitError(self._arguments, f"no answer within {timeout:g} s") from None
        if self.process.returncode:
            raise GitError(self._arguments, (err + out[-4096:]).decode(errors="replace").strip())
        return out


_EARLY_SECONDS = 0.2
_started_early: dict[tuple[Path, tuple[str, ...]], tuple[Running, float]] = {}


class Git:
    """The git executable, as started in one folder with one set of variables."""

    def __init__(
        self,
        folder: Path,
        environ: Mapping[str, str],
        spawn: Callable[..., "subprocess.Popen[bytes]"] = subprocess.Popen,
    ) -> None:
        self.folder = folder
        self._spawn = spawn
        # Some of git's messages are matched, so they must not be translated.
        self.environ = {**environ, "LANGUAGE": "en", "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
        self._is_attended = False

    def attended(self, **variables: str) -> "Git":
        """A copy that may ask for a password, for when a person is at the terminal."""
        git = self.with_environ(**variables)
        git.environ["GIT_TERMINAL_PROMPT"], git._is_attended = "1", True
        return git

    def with_environ(self, **variables: str) -> "Git":
        return Git(self.folder, self.environ | variables, self._spawn)

    def at(self, folder: Path) -> "Git":
        """The same, for whichever repository that folder is in."""
        return Git(folder, unlocated(self.environ), self._spawn)

    def start_early(self, *commands: tuple[str, ...]) -> None:
        """The first `start` of each, in this folder and within moments, gets the one that is started here."""
        for arguments in commands:
            _started_early[self.folder, arguments] = self.start(*arguments, piped=True), time.monotonic()

    def start(self, *arguments: str, piped: bool = False, holding: BinaryIO | None = None) -> Running:
        """Starts a git command without waiting for it.

        A file that it is `holding` becomes its input, and so stays open for as long as it runs.
        """
        if early := _started_early.pop((self.folder, arguments), None):
            if time.monotonic() - early[1] < _EARLY_SECONDS:
                return early[0]
            early[0].process.communicate()
        try:
            # Its own session, so that Ctrl-C never stops git halfway and nothing can prompt on the terminal.
            process = self._spawn(
                ("git", *arguments),
                cwd=self.folder,
                env=self.environ,
                stdin=subprocess.PIPE if piped else holding or subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=not self._is_attended,
            )
        except FileNotFoundError as error:
            raise GrindError(f"cannot run git: {error.filename} was not found") from error
        return Running(process, arguments)

    def run(self, *arguments: str, input: bytes | None = None, timeout: float | None = None) -> bytes:
        running = self.start(*arguments, piped=input is not None)
        return running.output(input, None if self._is_attended else timeout)

    def text(self, *arguments: str, input: bytes | None = None) -> str:
        return decode(self.run(*arguments, input=input)).removesuffix("\n")

    def attempt(self, *arguments: str) -> str | None:
        """Runs a git command, and returns its output, or None if it fails."""
        try:
            return self.text(*arguments)
        except GitError:
            return None
