"""This machine's key, and the keys that it trusts."""

import base64
import hashlib
import os
import re
from functools import cached_property
from pathlib import Path

from gitstate.errors import GrindError
from gitstate.files import read_if_present, write_atomically
from gitstate.store.formats import KEY_PREFIX

_SIGNER_LINE = re.compile(rb"^[^#\n]*?ssh-ed25519[ \t]+([A-Za-z0-9+/]{68})", re.MULTILINE)
# A key can be trusted before anything that it signed has arrived. To ssh this line is a comment.
_FINGERPRINT_LINE = re.compile(rb"^# trusted (SHA256:\S+)$", re.MULTILINE)


def fingerprint(public: bytes) -> str:
    """A public key's fingerprint, as `ssh-keygen -l` prints it."""
    return "SHA256:" + base64.b64encode(hashlib.sha256(KEY_PREFIX + public).digest()).decode().rstrip("=")


def signer_line(public: bytes) -> bytes:
    return (
        b'git-grind namespaces="git" ssh-ed25519 ' + base64.b64encode(KEY_PREFIX + public) if public else b""
    )


def public_keys_in(allowed_signers: bytes | None) -> dict[str, bytes]:
    """The keys that an allowed-signers file names, by fingerprint."""
    named = {
        print.decode(errors="replace"): b"" for print in _FINGERPRINT_LINE.findall(allowed_signers or b"")
    }
    keys = (
        base64.b64decode(key).removeprefix(KEY_PREFIX) for key in _SIGNER_LINE.findall(allowed_signers or b"")
    )
    return named | {fingerprint(key): key for key in keys}


class Keyring:
    """The key that signs this machine's events, and the public keys whose events are acted on."""

    def __init__(self, folder: Path, fleet_key: str = "") -> None:
        self._key_file = folder / "machine.key"
        self._fleet_key = fleet_key
        self.allowed_signers = folder / "allowed_signers"
        """In the format that `gpg.ssh.allowedSignersFile` takes."""

    def own_fingerprint(self, *, create: bool = False) -> str:
        pair = self._pair if create or self._fleet_key else self._machine_pair()
        return fingerprint(pair[32:]) if pair else ""

    def trusted(self) -> dict[str, bytes]:
        pairs = (self._machine_pair(), self._pair if self._fleet_key else b"")
        own = {fingerprint(pair[32:]): pair[32:] for pair in pairs if pair}
        return public_keys_in(read_if_present(self.allowed_signers)) | own

    def trust(self, print: str, public: bytes) -> None:
        if not public_keys_in(read_if_present(self.allowed_signers)).get(print):
            self._rewrite(print, signer_line(public) or f"# trusted {print}".encode())

    def distrust(self, print: str) -> bool:
        was_trusted = print in public_keys_in(read_if_present(self.allowed_signers))
        if was_trusted:
            self._rewrite(print, b"")
        return was_trusted

    @property
    def seed(self) -> bytes:
        """The private key, made on first use."""
        return self._pair[:32]

    @cached_property
    def _pair(self) -> bytes:
        from gitstate.store.signing import load_seed, public_key

        if self._fleet_key:
            seed = load_seed(Path(self._fleet_key).expanduser())
            return seed + public_key(seed)
        if not self._machine_pair():
            seed = os.urandom(32)
            write_atomically(self._key_file, seed + public_key(seed), keep_existing=True)
        pair = self._machine_pair()
        self.trust(fingerprint(pair[32:]), pair[32:])
        return pair

    def _machine_pair(self) -> bytes:
        # The public half is kept beside the seed so that reading state needs no cryptography.
        pair = read_if_present(self._key_file)
        if pair is not None and len(pair) != 64:
            raise GrindError(f"{self._key_file} is damaged; restore it, or remove it to get a new key")
        return pair or b""

    def _rewrite(self, print: str, new_line: bytes) -> None:
        lines = (read_if_present(self.allowed_signers) or b"").splitlines()
        kept = (*(line for line in lines if print not in public_keys_in(line)), new_line)
        write_atomically(self.allowed_signers, b"".join(line + b"\n" for line in kept if line))
