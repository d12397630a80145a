"""Finding, describing and ending live processes. psutil is slow to import, so import this only on use."""

import os
import signal
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

import psutil
from msgspec import Struct

GRACE_SECONDS = 2.0
_GONE_OR_FOREIGN = (psutil.Error, OSError)
_PAUSE = 0.002
_ROUNDS = 10


class Family:
    """The processes that are provably ours: by a mark in their environment, by session, or by descent."""

    def __init__(
        self,
        is_marked: Callable[[Mapping[str, str]], bool],
        session: int | None = None,
        candidates: Callable[[], Collection[int] | None] = lambda: None,
    ) -> None:
        self._is_marked, self._session, self._candidates = is_marked, session, candidates
        self._members: set[psutil.Process] = set()
        us = psutil.Process()
        # Our parents may carry an owner's mark, but never that of a session that we started.
        self._spared = {us.pid, *(() if session else (parent.pid for parent in us.parents()))}
        # What we started ourselves is younger than we are.
        self._earliest = us.create_time() - 1 if session else 0.0

    def end(self) -> int:
        """Ends these processes, and returns how many there were.

        They get SIGTERM. Those that stay, and those born meanwhile, then get SIGKILL.
        """
        for signum in signal.SIGTERM, *[signal.SIGKILL] * _ROUNDS:
            self._gather()
            if not (living := list(filter(_is_alive, self._members))):
                break
            # Eldest first: a shell that saw its command die would go on to the next one.
            living.sort(key=lambda process: (process.create_time(), process.pid))
            signalled = [process for process in living if _send(process, signum)]
            deadline = time.monotonic() + GRACE_SECONDS
            # They are not our children, so there is no portable event to wait on.
            while any(map(_is_alive, signalled)) and time.monotonic() < deadline:
                time.sleep(_PAUSE)
        return len(self._members)

    def _gather(self) -> None:
        seen = set(self._spared)
        children: dict[int, list[psutil.Process]] = {}
        # Listed again until nothing is new, because a process may fork and exit while we look.
        for _ in range(_ROUNDS):
            candidates = self._candidates()
            fresh = set(psutil.pids() if candidates is None else candidates) - seen
            if not fresh:
                break
            seen |= fresh
            # Candidates may be threads, which the list of processes leaves out.
            for pid in fresh if candidates is None else fresh.intersection(psutil.pids()):
                with suppress(*_GONE_OR_FOREIGN):
                    process = psutil.Process(pid)
                    if process.create_time() >= self._earliest:
                        children.setdefault(process.ppid(), []).append(process)
                        if os.getsid(pid) == self._session or self._is_marked(_environ(process)):
                            self._members.add(process)
        parents = list(filter(_is_alive, self._members))
        while parents:
            offspring = children.pop(parents.pop().pid, [])
            self._members.update(offspring)
            parents += offspring


class ProcessInfo(Struct, frozen=True):
    """One live process in a tree of processes."""

    argv: list[str]
    session: int
    cpu_seconds: float


def describe_tree(root: int) -> list[ProcessInfo]:
    """A process and its live descendants, the root first. The sandbox's own launchers are left out."""
    members = []
    with suppress(*_GONE_OR_FOREIGN):
        parent = psutil.Process(root)
        for process in filter(_is_alive, [parent, *parent.children(recursive=True)]):
            with suppress(*_GONE_OR_FOREIGN):
                if process.name() != "bwrap":
                    seconds = sum(process.cpu_times()[:4])
                    members.append(ProcessInfo(process.cmdline(), os.getsid(process.pid), seconds))
    return members


def eldest_child(pid: int) -> int:
    """The first child that a process started, or the process itself if it has none."""
    with suppress(*_GONE_OR_FOREIGN, ValueError):
        return min(psutil.Process(pid).children(), key=lambda child: (child.create_time(), child.pid)).pid
    return pid


def _environ(process: psutil.Process) -> Mapping[str, str]:
    """In the middle of an exec, a process shows an empty environment."""
    for _ in range(5 * _ROUNDS):
        is_settled = process.status() not in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
        if (environ := process.environ()) or is_settled:
            break
        time.sleep(_PAUSE)
    return environ


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except _GONE_OR_FOREIGN:
        return False


def _send(process: psutil.Process, signum: int) -> bool:
    try:
        process.send_signal(signum)
    except _GONE_OR_FOREIGN:
        return False
    return True
