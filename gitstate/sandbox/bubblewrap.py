"""bubblewrap: a view of the file system, a /tmp and a process table of the program's own."""

import errno
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gitstate.sandbox.policy import SHARED_TEMP, Policy, is_within, real_paths

PROGRAM = "bwrap"
_ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--die-with-parent"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)


class Bubblewrap:
    """The sandbox of choice on Linux. It needs user namespaces, which many containers refuse."""

    name = "bubblewrap"
    has_mounts = True

    def __init__(self, executable: str) -> None:
        self._executable = executable
        self._temp = real_paths(SHARED_TEMP)

    def spawn(self, policy: Policy, argv: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        """The program dies with the calling thread, so that thread has to wait for it."""
        # bubblewrap would exit with 1, like any program that fails.
        if not shutil.which(argv[0], path=options["env"].get("PATH", os.defpath)):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), argv[0])
        return subprocess.Popen(
            [self._executable, *_ISOLATION, *self._mounts(policy), "--", *argv], **options
        )

    def program_of(self, child: subprocess.Popen[bytes]) -> int:
        """The id of the confined program itself.

        bubblewrap passes on no signal. It starts an init process, whose first child is the program.
        """
        from gitstate.sandbox.process_tree import eldest_child

        return eldest_child(eldest_child(child.pid))

    def _mounts(self, policy: Policy) -> Iterator[str]:
        covered = (*self._temp, *policy.hidden)
        hidden = [path for path in policy.hidden if path.exists()]
        # A later kind replaces an earlier one at the same path.
        kinds = (
            dict.fromkeys(self._temp, "temp")
            | {path: "read" for path in (*policy.protected, *policy.readable) if is_within(path, covered)}
            | dict.fromkeys(policy.read_only, "read")
            | {path: "hide" for path in hidden if path not in policy.readable}
            | dict.fromkeys(policy.stand_ins, "replace")
            | dict.fromkeys(policy.writable, "write")
        )
        mounted: dict[Path, str] = {}
        for path, kind in sorted(kinds.items(), key=lambda item: item[0].parts):  # Parents first.
            outer = next((mounted[parent] for parent in path.parents if parent in mounted), "read")
            if kind == "read" and outer == "write" and path not in policy.read_only:
                continue
            is_out_of_view = kind in ("hide", "replace") and outer in ("hide", "temp")
            if kind == outer or is_out_of_view:  # Each mount takes time.
                continue
            mounted[path] = kind
            if kind in ("read", "write"):
                yield from ("--ro-bind-try" if kind == "read" else "--bind-try", str(path), str(path))
            elif kind == "replace":
                yield from ("--ro-bind", str(policy.stand_ins[path]), str(path))
            elif path.is_dir():
                yield from ("--tmpfs", str(path))
            else:
                yield from ("--ro-bind", os.devnull, str(path))
        for path, kind in mounted.items():
            if kind == "hide" and path.is_dir():  # Or a write there would seem to work, and be lost.
                yield from ("--remount-ro", str(path))
