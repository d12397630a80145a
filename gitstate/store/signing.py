"""Ed25519 signatures in OpenSSH's SSHSIG format, which `git verify-commit` checks."""

import base64
import hashlib
from functools import lru_cache
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from gitstate.errors import GrindError
from gitstate.store.formats import KEY_PREFIX

_BEGIN, _END = b"-----BEGIN SSH SIGNATURE-----", b"-----END SSH SIGNATURE-----"


def _strings(*values: bytes) -> bytes:
    return b"".join(len(value).to_bytes(4) + value for value in values)


_CONTEXT = _strings(b"git", b"", b"sha512")
_private_key = lru_cache(maxsize=4)(Ed25519PrivateKey.from_private_bytes)


def _signed_data(message: bytes) -> bytes:
    return b"SSHSIG" + _CONTEXT + _strings(hashlib.sha512(message).digest())


def _envelope(public: bytes, signature: bytes) -> bytes:
    return (
        b"SSHSIG\0\0\0\1"
        + _strings(KEY_PREFIX + public)
        + _CONTEXT
        + _strings(_strings(b"ssh-ed25519", signature))
    )


@lru_cache(maxsize=4)
def public_key(seed: bytes) -> bytes:
    return _private_key(seed).public_key().public_bytes_raw()


def load_seed(path: Path) -> bytes:
    from cryptography.hazmat.primitives.serialization import load_ssh_private_key

    try:
        key = load_ssh_private_key(path.read_bytes(), None)
    except (OSError, ValueError, TypeError, UnsupportedAlgorithm) as error:
        raise GrindError(f"cannot use the key file {path}: {error}") from None
    if not isinstance(key, Ed25519PrivateKey):
        raise GrindError(f"{path} is not an Ed25519 key; make one with: ssh-keygen -t ed25519 -N ''")
    return key.private_bytes_raw()


def sign(seed: bytes, message: bytes) -> bytes:
    text = base64.b64encode(_envelope(public_key(seed), _private_key(seed).sign(_signed_data(message))))
    return b"\n".join((_BEGIN, *(text[i : i + 70] for i in range(0, len(text), 70)), _END))


def signer(armored: bytes, message: bytes | None) -> bytes | None:
    """The public key that signed this message, or None if the signature is not a good one.

    With no message, the key is only read out.
    """
    try:
        blob = base64.b64decode(armored.strip().removeprefix(_BEGIN).removesuffix(_END))
        # Every field has a fixed size, so the envelope is checked by building it again.
        public, signature = blob[14 + len(KEY_PREFIX) :][:32], blob[-64:]
        if blob != _envelope(public, signature):
            return None
        if message is not None:
            Ed25519PublicKey.from_public_bytes(public).verify(signature, _signed_data(message))
    except (ValueError, InvalidSignature):
        return None
    return public
