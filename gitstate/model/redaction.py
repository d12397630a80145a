"""Keeps credentials out of state that can be pushed."""

import re
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

MASK = "[redacted]"

SECRET_NAME = re.compile(
    r"(?i)(?:^|_)(?:(?:API|ACCESS)?KEYS?|TOKEN|SECRETS?|PASS(?:WORD|WD|PHRASE)?|CREDENTIALS?|PAT)(?:_|$)"
    r"|PASSW(?:OR)?D$|_PWD$"
)
_ABOUT_A_SECRET = re.compile(
    r"(?i)_(?:FILE|PATH|DIR|URL|URI|ENDPOINT|NAME|HEADER|TYPE|PREFIX)$|PUBLIC_?KEY|PUBLISHABLE|^GIT_CONFIG"
)
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[.-]")
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
_SHORTEST_SECRET = 12
# One form serves dotenv, JSON, YAML, TOML and ini. The value is only looked at, since it may hold more keys.
_SETTING = re.compile(
    r"""(?<![\w.-]) (?P<name>[\w.-]{1,200}) ["']? [ \t]* [:=] (?=[ \t]*(?:
      (?:"{3}|'{3}) (?P<long>(?s:.{0,8000}?)) (?:"{3}|'{3})
    | \s{0,80} " (?P<double>(?:[^"\\]|\\.){0,8000}) "
    | ' (?P<single>[^']{0,8000}) '
    | [|>][+-]? \r?\n (?P<block>(?P<indent>[ \t]+) .* (?:\n(?P=indent).*){0,100})
    | (?P<bare>[^\r\n]{0,2000})
    ))""",
    re.VERBOSE,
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
    *(".dev.vars", ".dev.vars.*", ".secrets", ".vault-token", "master.key", "*.tfstate", "*.tfstate.backup"),
    *("credentials", "credentials.json", ".credentials.json", "client_secret*.json"),
)
# These are often committed with no secret in them, or with encrypted ones, so their content decides.
_SETTINGS_FILES = (
    *(".envrc", ".envrc.*", "*.tfvars", "*.tfvars.json", ".npmrc", ".yarnrc.yml", "auth.json", "kubeconfig"),
    *("local.settings.json", "gradle.properties", "local.properties", ".s3cfg", ".boto", ".my.cnf"),
)
_SECRETS_FILE = re.compile(
    r"(?:^|[._-])(?:secrets|credentials)(?:[._-][\w.-]*)?\.(?:ya?ml|json|toml|ini|properties)$"
)
_ENCRYPTED = re.compile(rb"ENC\[|encryptedData:|\$ANSIBLE_VAULT")
_OPAQUE = re.compile(r"[\w+/=-]{16,}")
_NO_LITERAL = re.compile(r"\$[{(\w]|\{\{|^[<!`]|^op://")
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
            if SECRET_NAME.search(name)
            and len(value) >= 8
            and not _PATH.match(value)
            and not name.startswith("GIT_CONFIG")
        }
        self._values: list[str] = []
        self.add(values)

    @property
    def values(self) -> tuple[str, ...]:
        return tuple(self._values)

    def add(self, values: Iterable[str]) -> None:
        self._values = sorted({*self._values, *values}, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, MASK)
        return _SHAPES.sub(MASK, text)


def is_credential_file(path: str, start: bytes) -> bool:
    """Whether a file holds credentials.

    Judged by its name and its first bytes. Code that only has "secret" in its name is not one.
    """
    name = path.rpartition("/")[2].lower()
    if _TEMPLATE.search(name):
        return False
    if any(fnmatchcase(name, pattern) for pattern in _CREDENTIAL_FILES) or _PRIVATE_KEY.search(start):
        return True
    is_named_so = _SECRETS_FILE.search(name) and not _ENCRYPTED.search(start)
    if not (is_named_so or any(fnmatchcase(name, pattern) for pattern in _SETTINGS_FILES)):
        return False
    text = start.decode(errors="replace")
    literals = ((key, value) for key, value in settings_in(text) if not _NO_LITERAL.search(value))
    return any(
        secret_in(key, value, shortest=6)
        or (is_named_so and _OPAQUE.fullmatch(value) and looks_random(value))
        for key, value in literals
    )


def looks_random(text: str) -> bool:
    """Whether letters and digits take turns, as in a key. A word that ends in a number does not count."""
    return len(re.findall(r"[A-Za-z]\d|\d[A-Za-z]", text)) >= 3


def settings_in(text: str) -> Iterator[tuple[str, str]]:
    """The keys and values of a configuration file, in any of the usual forms."""
    for found in _SETTING.finditer(text):
        value = found["long"] or found["double"] or found["single"] or found["block"] or ""
        if bare := (found["bare"] or "").partition(" #")[0].strip():
            word = bare.split()[0].rstrip(",;}")
            # A bracket opens a table of more keys, and a long first word may have more keys after it.
            value = "" if bare[0] in "{[" else word if len(word) >= _SHORTEST_SECRET else bare
        yield found["name"], value


def secret_in(name: str, value: str, shortest: int = _SHORTEST_SECRET) -> str:
    """The part of a variable's or key's value that is a credential, as one line, or nothing."""
    words = _WORD_BREAK.sub("_", name)
    if password := _URL_PASSWORD.search(value):
        value = password[1]
    elif not SECRET_NAME.search(words) or _ABOUT_A_SECRET.search(words):
        return ""
    lines = (line.strip() for line in value.split("\n") if not line.strip().startswith("-----"))
    # The last, since keys of one kind begin alike.
    line = max(reversed(list(lines)), key=len, default="")
    is_reference = _PATH.match(line) or line.startswith(("${", "$(", "~/", "./"))
    return line if len(line) >= shortest and not is_reference else ""
