"""Seatbelt, the sandbox of macOS. Its profile is written from Apple's syntax, and has never run on a Mac."""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gitstate.sandbox.policy import SHARED_TEMP, Policy, is_within, real_paths

PROGRAM = "/usr/bin/sandbox-exec"
_ACTIONS = {
    "read": ("(allow file-read* {})", "(deny file-write* {})"),
    "hide": ("(deny file-read-data file-write* {})", "(deny network-outbound (remote unix-socket {}))"),
    "write": ("(allow file-read* file-write* {})",),
}


class Seatbelt:
    """The sandbox on macOS.

    It allows by default, and denies writes and hidden paths. It cannot run inside another such sandbox.
    """

    name = "Seatbelt (untested)"
    has_mounts = False

    def spawn(self, policy: Policy, argv: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        return subprocess.Popen([PROGRAM, *arguments(policy), "--", *argv], **options)

    def program_of(self, child: subprocess.Popen[bytes]) -> int:
        return child.pid


def arguments(policy: Policy) -> list[str]:
    """The profile, and the paths as its parameters, so that no path is ever read as part of it."""
    # Apple's own tools find the user's temporary folder, under /var/folders, without TMPDIR.
    temp = real_paths((*SHARED_TEMP, "/var/folders", "/dev"))
    shown = (path for path in policy.readable if is_within(path, policy.hidden))
    kinds: dict[Path, str] = (
        dict.fromkeys(temp, "write")
        | {path: "read" for path in policy.protected if not is_within(path, policy.writable)}
        | dict.fromkeys(policy.hidden, "hide")
        | dict.fromkeys((*shown, *policy.read_only), "read")
        | dict.fromkeys(policy.writable, "write")
    )
    rules = ["(version 1)", "(allow default)", "(deny file-write*)"]
    parameters: list[str] = []
    # The last rule that matches decides, so parents come first.
    for number, path in enumerate(sorted(kinds, key=lambda path: path.parts)):
        rules += (action.format(f'(subpath (param "P{number}"))') for action in _ACTIONS[kinds[path]])
        parameters += ("-D", f"P{number}={path}")
    return ["-p", "\n".join(rules), *parameters]
