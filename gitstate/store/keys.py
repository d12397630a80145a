"""This machine's key, and the keys that it trusts."""

import base64
import hashlib
import os
import re
from functools import cached_property
from pathlib import Path

from gitstate.errors import GrindError
from gitstate.files import read_if_present, write_atomically

KEY_PREFIX = b"\0\0\0\x0bssh-ed25519\0\0\0\x20"
_SIGNER_LINE = re.compile(rb"^[^#\n]*?ssh-ed25519[ \t]+([A-Za-z0-9+/]{68})", re.MULTILINE)


def fingerprint(public: bytes) -> str:
    """As `ssh-keygen -l` prints it."""
    return "SHA256:" + base64.b64encode(hashlib.sha256(KEY_PREFIX + public).digest()).decode().rstrip("=")


def fingerprints_in(allowed_signers: bytes | None) -> set[str]:
    keys = _SIGNER_LINE.findall(allowed_signers or b"")
    return {fingerprint(base64.b64decode(key).removeprefix(KEY_PREFIX)) for key in keys}


class Keyring:
    def __init__(self, folder: Path) -> None:
        self._key_file = folder / "machine.key"
        self.allowed_signers = folder / "allowed_signers"
        """In the format that `gpg.ssh.allowedSignersFile` takes."""

    def own_fingerprint(self) -> str:
        pair = self._read_pair()
        return fingerprint(pair[32:]) if pair else ""

    def trusted(self) -> set[str]:
        return (fingerprints_in(read_if_present(self.allowed_signers)) | {self.own_fingerprint()}) - {""}

    def trust(self, public: bytes) -> None:
        lines = read_if_present(self.allowed_signers) or b""
        if fingerprint(public) not in fingerprints_in(lines):
            line = b'git-grind namespaces="git" ssh-ed25519 ' + base64.b64encode(KEY_PREFIX + public)
            write_atomically(self.allowed_signers, b"".join(x + b"\n" for x in (*lines.splitlines(), line)))

    @cached_property
    def seed(self) -> bytes:
        """The private key, made on first use."""
        if not self._read_pair():
            from gitstate.store.signing import public_key

            seed = os.urandom(32)
            write_atomically(self._key_file, seed + public_key(seed), keep_existing=True)
        pair = self._read_pair()
        self.trust(pair[32:])
        return pair[:32]

    def _read_pair(self) -> bytes:
        # The public half is kept beside the seed so that reading state needs no cryptography.
        pair = read_if_present(self._key_file)
        if pair is not None and len(pair) != 64:
            raise GrindError(f"{self._key_file} is damaged; restore it, or remove it to get a new key")
        return pair or b""
