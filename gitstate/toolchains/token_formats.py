"""Taking the tokens out of a package manager's settings, with one function for each format.

A token that is given as a variable stays, since the text does not hold it.
"""

import json
import re

_LOGIN_IN_ADDRESS = re.compile(r"(https?://)[^\s/@$\"']+@")
_ASSIGNED = re.compile(
    r"""(?i)((?:_auth(?:Token)?|_password|npmAuth(?:Token|Ident)|\btoken|\bpassword)["']?[ \t]*[=: ][ \t]*)"""
    r"""(?:"[^"$\n]+"|'[^'$\n]+'|[^\s$"'=:][^\s,}]*)"""
)
# A build's author names its properties, so any name that hints at a secret counts.
_SECRET = r"[\w.-]*(?:pass(?:word|wd|phrase)?|pwd|token|secret|key|auth|credentials?|[._-]pat)"
_MAVEN = re.compile(rf"(?is)<({_SECRET})>(?!\s*\$\{{[^}}]*\}}\s*<).*?</\1>")
_MAVEN_HEADER = re.compile(r"(?is)(<name>[^<]*(?:auth|token|key)[^<]*</name>\s*<value>)[^<$]*(?=</)")
_PROPERTY = re.compile(rf"(?im)^(?!.*trustStore)([ \t]*{_SECRET})[ \t]*[=: ](?:.*\\\r?\n)*.*")
_IN_A_SCRIPT = re.compile(rf"""(?i)(\b{_SECRET}[ \t]*[=( ][ \t]*)(?:"[^"$\n]+"|'[^'\n]+')""")
_BUNDLER = re.compile(r"(?m)^BUNDLE_(?!(?:BUILD|LOCAL|MIRROR|GEM|PATH)__)\S+__\S+:.*\n?(?:[ \t].*\n?)*")
_HEX = re.compile(
    r"""((?<!\w)(?!public_key)\w*(?:key|token|encrypted)(?:'|">>)?\s*(?:,|=>)\s*)<<(?:"[^"]*"|[\d,\s]+)>>"""
)
_COMPOSER = re.compile(
    r"\w+-(oauth|token)|http-basic|bearer|custom-headers|client-certificate|header|pass\w+"
)
_NUGET = re.compile(r"(?is)<(packageSourceCredentials|apikeys|clientCertificates)>.*?</\1>")


def addresses(text: str) -> str:
    return _LOGIN_IN_ADDRESS.sub(r"\1", text)


def common(text: str) -> str:
    """Keys with values, as in ini, TOML and YAML files."""
    return _ASSIGNED.sub(r'\1""', addresses(text))


def maven(text: str) -> str:
    """Comments go first, since one may have a tag that it never closes, or an old token."""
    plain = re.sub(r"(?s)<!--.*?-->", "", text)
    cleaned = _MAVEN_HEADER.sub(r"\1", _MAVEN.sub(r"<\1></\1>", addresses(plain)))
    return text if cleaned == plain else cleaned


def properties(text: str) -> str:
    """A property stays defined, since a build script that reads a missing one fails."""
    return _PROPERTY.sub(r"\1=", addresses(text))


def gradle_script(text: str) -> str:
    return _IN_A_SCRIPT.sub(r'\1""', addresses(text))


def bundler(text: str) -> str:
    """A login's key is its host, with two underscores for each dot."""
    return _BUNDLER.sub("", addresses(text))


def composer_logins(text: str) -> str:
    """The whole file is logins."""
    return "{}" if '"' in text else text


def composer_settings(text: str) -> str:
    """It takes every login that `auth.json` does, and headers for each repository."""
    try:
        whole = json.loads(text)
    except ValueError:  # Composer cannot read it either.
        return composer_logins(text)
    kept = json.loads(text, object_hook=lambda x: {key: x[key] for key in x if not _COMPOSER.fullmatch(key)})
    return addresses(text if kept == whole and "\\/" not in text else json.dumps(kept))


def only_logins(text: str) -> str:
    """A TOML file that has nothing else."""
    return "" if "=" in text else text


def conda(text: str) -> str:
    """A channel's token is a part of its path."""
    return re.sub(r"(https?://[^\s/]+)/t/[\w-]+(?=/)", r"\1", common(text))


def hex_terms(text: str) -> str:
    return _HEX.sub(r'\1<<"">>', addresses(text))


def nuget(text: str) -> str:
    return _NUGET.sub("", addresses(text))
