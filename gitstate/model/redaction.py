"""Keeps credentials out of state that can be pushed."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

MASK = "[redacted]"

_SECRET_NAME = re.compile(
    r"(?i)(?:^|_)(?:(?:API|ACCESS)?KEYS?|TOKEN|SECRETS?|PASS(?:WORD|WD|PHRASE)?|CREDENTIALS?|PAT)(?:_|$)"
    r"|PASSW(?:OR)?D$|_PWD$"
)
_PATH = re.compile("/(?:[a-z]+|Users|Library|Volumes)/")  # One base64 secret in 64 starts with a slash.
_SHAPES = re.compile(
    r"""
    -----BEGIN[ A-Z]{0,30}PRIVATE\ KEY(?:\ BLOCK)?-----(?s:.*?)(?:-----END[ A-Z]{0,50}-----|\Z)
    | (?<![\w-])(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|AIza|pypi-AgE)
      [\w-]{20,}
    | \b(?:npm|hf)_[A-Za-z0-9]{30,}
    | \b(?:AKIA|ASIA)[0-9A-Z]{16}\b
    | (?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}
    | (?<=[Bb]earer\ )[\w.~+/=-]{20,}
    | (?<=://)[^\s/:@]{0,200}:[^\s/@]{1,500}(?=@)
    """,
    re.VERBOSE,
)
_CREDENTIAL_FILES = (
    *(".env", ".env[._-]*", "*.env", ".netrc", ".pypirc", ".pgpass", ".git-credentials", ".htpasswd"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "*.p12", "*.pfx", "*.jks", "*.ppk"),
    *("credentials", "credentials.json", ".credentials.json", "client_secret*.json"),
)
_TEMPLATE = re.compile(r"(?:^|[._-])(?:example|sample|template|dist)(?:\.env)?$")
# A key may follow a certificate or its own parameters. One inside a source file is code.
_PRIVATE_KEY = re.compile(
    rb'(?:\A\s*|\A\s*(?:-----BEGIN|Bag Attributes)(?s:.*)\n|"private_key":\s*")-----BEGIN[ A-Z]*PRIVATE KEY'
    rb"|_authToken=[^$\s]"
)


class Redactor:
    """Masks known shapes of credentials, and the values of variables that are named like one."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        values = {
            value
            for name, value in environ.items()
            # Short values and paths would mask ordinary words; git's own names hold setting names.
            if _SECRET_NAME.search(name)
            and len(value) >= 8
            and not _PATH.match(value)
            and not name.startswith("GIT_CONFIG")
        }
        self._values = sorted(values, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, MASK)
        return _SHAPES.sub(MASK, text)


def is_credential_file(path: str, start: bytes) -> bool:
    """Judged by its name and its first bytes. Code that only has "secret" in its name is not one."""
    name = path.rpartition("/")[2].lower()
    if _TEMPLATE.search(name):
        return False
    return any(fnmatchcase(name, pattern) for pattern in _CREDENTIAL_FILES) or bool(
        _PRIVATE_KEY.search(start)
    )
