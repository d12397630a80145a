"""Ends the processes that a program started. Importing psutil is put off until one may be alive."""

import os
import time
from collections.abc import Collection
from contextlib import suppress

_MARKER_PREFIX = "GRIND_PROCESS_"
# Within this time and this distance, process ids cannot have come full circle.
_RECENT_SECONDS = 2.0
_RECENT_PIDS = 512


def new_marker() -> str:
    """A variable name for one program and its offspring. Names differ, so nested runs keep both marks."""
    return _MARKER_PREFIX + os.urandom(8).hex().upper()


def end_family(leader: int, marker: str, started: float) -> None:
    """Ends a session leader that we started at the monotonic time `started`, and all that came from it."""

    def candidates() -> Collection[int] | None:
        return _born_since(leader) if time.monotonic() - started < _RECENT_SECONDS else None

    born = candidates()
    if born is None or leader in born or not all(map(_is_bubblewrap, born)):
        from gitstate.sandbox.process_tree import Family

        Family(lambda environ: marker in environ, leader, candidates).end()


def reap(owner: str) -> int:
    """Ends every process marked with this owner, and counts them. Call it when the owner runs nothing."""
    if not owner:
        return 0
    from gitstate.sandbox.process_tree import Family

    return Family(
        lambda environ: any(name.startswith(_MARKER_PREFIX) and environ[name] == owner for name in environ)
    ).end()


def _born_since(first: int) -> list[int] | None:
    """Live ids from `first` on that are outside our own session, or None if the system cannot tell."""
    own_session, alive, unseen = os.getsid(0), [], first
    # The newest id is read again after each pass, because a process may fork and exit under our eyes.
    while (newest := _newest_pid()) != unseen - 1 or unseen == first:
        if not unseen <= newest < first + _RECENT_PIDS:
            return None
        for pid in range(unseen, newest + 1):
            with suppress(ProcessLookupError, PermissionError):
                if os.getsid(pid) != own_session:
                    alive.append(pid)
        unseen = newest + 1
    return alive


def _is_bubblewrap(pid: int) -> bool:
    """Its init process outlives the program by a moment, and ends by itself."""
    with suppress(OSError), open(f"/proc/{pid}/comm", "rb", buffering=0) as file:
        return file.read(32) == b"bwrap\n"
    return False


def _newest_pid() -> int:
    try:
        with open("/proc/sys/kernel/ns_last_pid", "rb", buffering=0) as file:
            return int(file.read(32))
    except OSError:
        return 0
