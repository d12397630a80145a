"""Landlock: the kernel's own file access rules, which need no privilege and no namespace."""

import ctypes
import os
import stat
import struct
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from gitstate.sandbox.policy import SHARED_TEMP, Policy, is_within, real_paths

OLDEST_ABI = 3
"""The first that controls truncation."""

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_SET_NO_NEW_PRIVS = 38
_CAPABILITIES_VERSION_3 = 0x20080522

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER = 1, 1 << 1, 1 << 2, 1 << 3
_TRUNCATE, _CONTROL_DEVICE, _CONNECT_SOCKET = 1 << 14, 1 << 15, 1 << 16
_READ = _EXECUTE | _READ_FILE | _CONNECT_SOCKET
_OF_FILES = _READ | _WRITE_FILE | _TRUNCATE | _CONTROL_DEVICE
_SIGNALS_AND_ABSTRACT_SOCKETS = 0b11
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")

_libc = ctypes.CDLL(None, use_errno=True)


def abi() -> int:
    """The kernel's version of Landlock. Raises `OSError` if it has none."""
    return _call(_libc.syscall, _CREATE_RULESET, None, 0, 1)


class Landlock:
    """The sandbox where bubblewrap is refused. It can only allow, so it allows all around a hidden path."""

    name = "Landlock"
    has_mounts = False

    def __init__(self, version: int) -> None:
        self._rights = (1 << (17 if version >= 9 else 16 if version >= 5 else 15)) - 1
        self._scopes = _SIGNALS_AND_ABSTRACT_SOCKETS if version >= 6 else 0
        self._temp = real_paths(SHARED_TEMP)
        self._devices = real_paths(f"/dev/{name}" for name in _DEVICES)

    def spawn(self, policy: Policy, argv: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        def start() -> subprocess.Popen[bytes]:
            self._restrict_this_thread(policy)
            return subprocess.Popen(argv, **options)

        # The rules hold for one thread and what it starts, so that thread is thrown away.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(start).result()

    def program_of(self, child: subprocess.Popen[bytes]) -> int:
        return child.pid

    def _rules(self, policy: Policy) -> Iterator[tuple[str, int]]:
        yield "/", _READ_FOLDER
        for path in (Path("/"), *policy.readable):
            yield from ((name, _READ) for name in _all_around(path, policy.hidden))
        for path in (*self._devices, *policy.writable):
            yield from ((name, self._rights) for name in _all_around(path, policy.hidden))
        for path in self._temp:
            if not is_within(path, policy.protected):
                # Nothing new can be made beside a place that is kept out, and no socket is worth that.
                kept = (*(path for path in policy.hidden if not path.is_socket()), *policy.protected)
                yield from ((name, self._rights) for name in _all_around(path, kept))

    def _restrict_this_thread(self, policy: Policy) -> None:
        attributes = struct.pack("QQQ", self._rights, 0, self._scopes)
        ruleset = _call(_libc.syscall, _CREATE_RULESET, attributes, len(attributes), 0)
        try:
            for name, rights in self._rules(policy):
                with suppress(OSError):  # It is gone, or is not ours to open; either way it is not allowed.
                    self._allow(ruleset, name, rights)
            _call(_libc.prctl, _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
            _call(_libc.syscall, _RESTRICT_SELF, ruleset, 0)
        finally:
            os.close(ruleset)
        # With its capabilities, root could read other processes' variables and make devices.
        _call(_libc.capset, struct.pack("Ii", _CAPABILITIES_VERSION_3, 0), bytes(24))

    def _allow(self, ruleset: int, name: str, rights: int) -> None:
        descriptor = os.open(name, os.O_PATH | os.O_NOFOLLOW)
        try:
            if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
                rights &= _OF_FILES
            rule = struct.pack("=Qi", rights & self._rights, descriptor)
            _call(_libc.syscall, _ADD_RULE, ruleset, 1, rule, 0)
        finally:
            os.close(descriptor)


def _all_around(top: Path, left_out: Sequence[Path]) -> Iterator[str]:
    """The fewest paths that cover `top`, apart from those places inside it."""
    inside = {str(path) for path in left_out if path != top and is_within(path, [top])}
    on_the_way = {str(parent) for name in inside for parent in Path(name).parents}
    waiting = [str(top)]
    while waiting:
        name = waiting.pop()
        if name in inside:
            continue
        if name not in on_the_way:
            yield name
            continue
        with suppress(OSError), os.scandir(name) as entries:
            waiting += (entry.path for entry in entries if not entry.is_symlink())


def _call(function: Any, *arguments: int | bytes | None) -> int:
    result: int = function(*(ctypes.c_long(x) if isinstance(x, int) else x for x in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
