"""Known shapes of credentials.

These are narrower than the redactor's: masking a placeholder costs nothing, and refusing one costs a session.
"""

import re
from collections.abc import Iterator

from gitstate.model.redaction import looks_random


def _token(prefix: str, rest: str) -> re.Pattern[bytes]:
    """The prefix comes before the test for a word's start, since Python finds a literal far faster."""
    return re.compile(rf"{prefix}(?<![A-Za-z0-9]{prefix}){rest}".encode())


_HAS_DIGIT = r"(?=[\w-]{0,200}\d)"
_TOKENS = (
    ("a GitHub token", _token("gh", r"[pousr]_[A-Za-z0-9]{30,255}")),
    ("a GitHub token", _token("github_pat_", rf"{_HAS_DIGIT}\w{{40,255}}")),
    ("a GitLab token", _token("glpat-", r"[\w-]{20,255}")),
    ("a Slack token", _token("xox", r"[abeprs]-\d[\w-]{19,255}")),
    ("a model provider's key", _token("sk-", rf"{_HAS_DIGIT}(?:ant|proj|svcacct|admin|or)-[\w-]{{24,255}}")),
    ("a model provider's key", _token("sk-", rf"{_HAS_DIGIT}[A-Za-z0-9]{{32,255}}")),
    ("a Stripe key", _token("sk_live_", "[A-Za-z0-9]{20,255}")),
    ("a Stripe key", _token("rk_live_", "[A-Za-z0-9]{20,255}")),
    ("a Google API key", _token("AIza", r"[\w-]{35}(?![\w+/-])")),
    ("a PyPI token", _token("pypi-AgE", r"[\w-]{40,999}")),
    ("an npm token", _token("npm_", r"[A-Za-z0-9]{36}\b")),
    ("a Hugging Face token", _token("hf_", r"[A-Za-z0-9]{34}\b")),
    ("an AWS access key", _token("AKIA", r"[0-9A-Z]{16}(?![\w+/])")),
    ("an AWS access key", _token("ASIA", r"(?=[A-Z]{0,15}\d)[0-9A-Z]{16}(?![\w+/])")),
    # Long enough to carry real claims, which the samples in tests and manuals seldom are.
    ("a signed web token", _token("eyJ", r"[\w-]{8,999}\.eyJ[\w-]{100,4000}\.[\w-]{40,999}")),
)
_PLACEHOLDER = re.compile(rb"(?i)example|placeholder|redacted|changeme|your[_-]|x{6}|0{8}")
_PRIVATE_KEY = re.compile(rb"-----BEGIN[ A-Z]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_LINE = re.compile(rb"(?<!\\)[A-Za-z0-9+/]{40,64}")
_CRYPT_KEYS = (
    re.compile(rb"\0GITCRYPTKEY\0\0\0\x02.{100,132}", re.DOTALL),
    re.compile(
        rb"AEdJVENSWVBUS0VZAAAA[A-Za-z0-9+/\s]{100,180}"
    ),  # The same in base64, as CI settings hold it.
)
_BEARER = re.compile(rb"earer (?!eyJ)([\w.~+/-]{32,999})")
_URL_PASSWORD = re.compile(rb"://[\w.%+-]{0,200}:([\w.~+=!*-]{12,200})@([\w-]{1,63}(?:\.[\w-]{1,63}){1,9})")
_NO_REAL_HOST = re.compile(rb"(?:^|\.)example\.|\.(?:example|test|invalid|local|localhost)$|^127\.|^0\.")


def shapes_in(data: bytes) -> Iterator[tuple[str, bytes]]:
    """What each credential is, and bytes on one line that tell it from any other."""
    for what, secret in _candidates(data):
        if not _PLACEHOLDER.search(secret):
            yield what, secret


def _candidates(data: bytes) -> Iterator[tuple[str, bytes]]:
    for what, pattern in _TOKENS:
        yield from ((what, secret) for secret in pattern.findall(data))
    for header in _PRIVATE_KEY.finditer(data):
        body = data[header.end() : header.end() + 400].partition(b"-----")[0]
        if lines := _KEY_LINE.findall(body):  # Keys of one kind begin alike.
            yield "a private key", lines[:3][-1]
    for pattern in _CRYPT_KEYS:
        yield from (("a git-crypt key", key.replace(b"\n", b"")) for key in pattern.findall(data))
    for secret in _BEARER.findall(data):
        if looks_random(secret.decode()):
            yield "a bearer token", secret
    for secret, host in _URL_PASSWORD.findall(data):
        if looks_random(secret.decode()) and not _NO_REAL_HOST.search(host):
            yield "a password in a URL", secret
