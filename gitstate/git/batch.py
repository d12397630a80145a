"""Long-lived git processes. A question to one costs a twentieth of starting git."""

import contextlib
import re
import select
import threading
from collections.abc import Sequence
from typing import IO, NamedTuple

from gitstate.errors import GrindError
from gitstate.git.process import NO_HOOKS, Git, GitError, Running

OLDEST_GIT = (2, 34)
_NEVER_CHANGES = re.compile(r"[0-9a-f]{40,64}(?:$|[:^])")
_LARGEST_KEPT = 128 * 1024
_MOST_KEPT = 64


def require_recent(git: Git) -> str:
    """Returns git's version, or raises `GrindError` if that is too old."""
    version = git.text("version").split()[2]
    if tuple(int(part) for part in version.split(".")[:2]) < OLDEST_GIT:
        raise GrindError(
            f"git {version} is too old; git grind needs {'.'.join(map(str, OLDEST_GIT))} or later"
        )
    return version


class _Batch:
    arguments: tuple[str, ...]

    def __init__(self, git: Git) -> None:
        self._git = git
        self._running: Running | None = None
        self._lock = threading.Lock()

    def _send(self, request: bytes) -> IO[bytes]:
        self._running = self._running or self._git.start(*self.arguments, piped=True)
        process = self._running.process
        assert process.stdin and process.stdout
        with contextlib.suppress(BrokenPipeError):  # The missing answer reports it.
            process.stdin.write(request)
            process.stdin.flush()
        return process.stdout

    def _failure(self) -> GitError:
        running, self._running = self._running, None
        assert running
        return GitError(self.arguments, running.process.communicate()[1].decode(errors="replace").strip())

    def close(self) -> None:
        if self._running:
            self._failure()


class GitObject(NamedTuple):
    """A commit, tree, blob or tag, as `git cat-file` gives it."""

    id: str
    type: str
    data: bytes


class ObjectReader(_Batch):
    """Reads the user's objects through git, which fetches them on demand in a partial clone."""

    arguments = (
        "-c",
        "core.warnAmbiguousRefs=false",
        "cat-file",
        "--batch",
    )  # Or it tries six names for a ref.

    def __init__(self, git: Git) -> None:
        super().__init__(git)
        self._known: dict[str, GitObject] = {}

    def read(self, name: str) -> GitObject | None:
        found = self._known.get(name) or self._ask(name)
        if found and len(found.data) < _LARGEST_KEPT and _NEVER_CHANGES.match(name):
            if len(self._known) > _MOST_KEPT:
                self._known = {}
            self._known[name] = found
        return found

    def _ask(self, name: str) -> GitObject | None:
        if "\n" in name:
            found = self._git.attempt("rev-parse", "--verify", "--end-of-options", name)
            return self.read(found) if found else None
        with self._lock:
            answer = self._send(name.encode(errors="surrogateescape") + b"\n")
            header = answer.readline()
            if not header:
                raise self._failure()
            if header.endswith((b" missing\n", b" ambiguous\n", b" submodule\n")):
                return None
            id, type, size = header.decode().split()
            return GitObject(id, type, answer.read(int(size) + 1)[:-1])


class RefUpdate(NamedTuple):
    """One ref's move from an expected value to a new one.

    An empty `old` means that the ref must not exist; an empty `new` removes it.
    """

    name: str
    old: str
    new: str


class RefWriter(_Batch):
    """A long-lived `git update-ref` process, which moves refs in transactions."""

    arguments = (*NO_HOOKS, "-c", "core.fsync=reference", "update-ref", "--stdin")

    def commit(self, updates: Sequence[RefUpdate]) -> None:
        """Moves all of the refs or none."""
        lines = []
        for name, old, new in updates:
            if old and new:
                lines.append(f"update {name} {new} {old}")
            else:
                lines.append(f"delete {name} {old}" if old else f"create {name} {new}")
        with self._lock:
            is_first, answer = not self._running, self._send(b"start\n")
            if is_first and not _answers_soon(answer):
                require_recent(self._git)  # An older one holds its answers back, and we would wait for ever.
            self._send("\n".join((*lines, "commit\n")).encode())
            if answer.readline() + answer.readline() != b"start: ok\ncommit: ok\n":
                raise self._failure()


def _answers_soon(pipe: IO[bytes]) -> bool:
    poll = select.poll()
    poll.register(pipe, select.POLLIN)
    return bool(poll.poll(1000))
