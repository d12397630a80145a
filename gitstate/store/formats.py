"""What the readers and the writers of state share. It needs neither dulwich nor cryptography."""

from typing import Any, NamedTuple

KEY_PREFIX = b"\0\0\0\x0bssh-ed25519\0\0\0\x20"
"""What comes before an Ed25519 public key in SSH's format."""
MISSING = "is missing"


class StateCommit(NamedTuple):
    """A log entry, lease or snapshot. `problem` says why it cannot be used."""

    parents: tuple[str, ...] = ()
    author: str = ""
    public_key: bytes = b""
    payload: dict[str, Any] | None = None
    problem: str = ""
