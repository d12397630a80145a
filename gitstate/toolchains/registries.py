"""The settings by which package managers reach their registries, and the tokens in them."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from gitstate.toolchains.manifests import read_text
from gitstate.toolchains.project import Project
from gitstate.toolchains.user_folders import UserFolders

NODE_SETTINGS = (".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml")
_PYTHON_MANIFESTS = ("pyproject.toml", "requirements.txt", "requirements-dev.txt", "Pipfile", "setup.py")
_IN_A_PROJECT = (*NODE_SETTINGS, *_PYTHON_MANIFESTS, "uv.toml", "pdm.toml", ".cargo/config.toml")
# Variables that a tool reads with no setting naming them, by the files that show the tool to be in use.
_READ_BY_CONVENTION = {
    ("package.json",): r"(?i:npm_config_.*|YARN_NPM_AUTH_.*|COREPACK_NPM_.*|BUN_CONFIG_TOKEN)",
    _PYTHON_MANIFESTS: r"UV_INDEX_.*_PASSWORD|POETRY_HTTP_BASIC_.*_PASSWORD|PDM_PYPI_PASSWORD",
    ("Cargo.toml",): r"CARGO_REGISTRIES_.*_TOKEN",
    ("Gemfile",): r"BUNDLE_.*",
    ("composer.json",): r"COMPOSER_AUTH",
}
_REGISTRY_LINE = re.compile(r"(?im)^(?![ \t]*[#;]).*(?:https?://|auth|token|password).*")
_ADDRESS_VARIABLE = re.compile(
    r"(?i)(PIP|UV)_(\w+_)?INDEX(_URL)?|PDM_PYPI_URL|(npm_config|YARN_NPM|COREPACK_NPM)_registry(_SERVER)?"
    r"|GO(PROXY|PRIVATE)|CARGO_REGISTRIES_\w+_INDEX"
)
_LOGIN_IN_ADDRESS = re.compile(r"(https?://)[^\s/@$\"']+@")
_TOKEN = re.compile(
    r"""(?i)((?:_auth(?:Token)?|_password|npmAuth(?:Token|Ident)|\btoken|\bpassword)["']?[ \t]*[=: ][ \t]*)"""
    r"""(?:"[^"$\n]+"|'[^'$\n]+'|[^\s$"'=:][^\s,}]*)"""
)


class SettingsFile(NamedTuple):
    """A file of the user's that may hold a token beside settings that every process needs."""

    path: Path
    variable: str = ""
    """One that makes its tool read another file in this one's place."""


def user_settings(environ: Mapping[str, str]) -> list[SettingsFile]:
    """The user's settings files for package managers, as far as they exist."""
    user = UserFolders(environ)
    npmrc = user.named("npm_config_userconfig", user.named("NPM_CONFIG_USERCONFIG", ".npmrc"))
    pip = user.named("PIP_CONFIG_FILE", user.config / "pip/pip.conf")
    others = (
        *(user.home / name for name in (*NODE_SETTINGS, ".bunfig.toml", ".pip/pip.conf", ".condarc")),
        *(user.config / name for name in ("pip/pip.conf", "pnpm/rc")),
        *(user.native_config / name for name in ("pip/pip.conf", "pdm/config.toml", "pypoetry/auth.toml")),
        user.named("UV_CONFIG_FILE", user.config / "uv/uv.toml"),
        user.data / "uv/credentials/credentials.toml",
        user.cargo / "config.toml",
    )
    variables = dict.fromkeys(others, "") | {
        npmrc: "npm_config_userconfig",
        pip: "PIP_CONFIG_FILE",
        user.named("GOENV", user.native_config / "go/env"): "GOENV",
    }
    return [SettingsFile(path, variable) for path, variable in variables.items() if path.is_file()]


def token_files(environ: Mapping[str, str]) -> list[Path]:
    """Files that hold tokens and nothing else."""
    return [UserFolders(environ).cargo / name for name in ("credentials", "credentials.toml")]


def without_tokens(settings: str) -> str:
    """The settings with their tokens taken out.

    A token that is given as a variable stays, since the text does not hold it.
    """
    return _TOKEN.sub(r'\1""', _LOGIN_IN_ADDRESS.sub(r"\1", settings))


def addresses(environ: Mapping[str, str]) -> dict[str, str]:
    """The variables that name a registry."""
    return {name: value for name, value in environ.items() if _ADDRESS_VARIABLE.fullmatch(name)}


def project_settings(project: Project) -> str:
    """The lines of a project's files that may name a registry or its token."""
    return "\n".join(
        line for name in _IN_A_PROJECT for line in _REGISTRY_LINE.findall(read_text(project, name))
    )


def named_variables(settings: str) -> set[str]:
    """The variables that registry settings refer to, as in `${NPM_TOKEN}`."""
    return set(re.findall(r"\$\{?([A-Za-z_]\w*)", "\n".join(_REGISTRY_LINE.findall(settings))))


def is_read_by_convention(variable: str, project: Project) -> bool:
    return any(
        re.fullmatch(pattern, variable) and any(project.read(name) is not None for name in files)
        for files, pattern in _READ_BY_CONVENTION.items()
    )


def logins_for(settings: str, netrc: str) -> str:
    """The entries of a `.netrc` for the hosts that these settings name."""
    entries = re.findall(r"(?s)\bmachine\s+(\S+)(.*?)(?=\s(?:machine|default|macdef)\s|\Z)", netrc)
    return "".join(
        f"machine {host}{rest.rstrip()}\n"
        for host, rest in entries
        if re.search(rf"(?im)(?:^|[/@,=]){re.escape(host)}(?![\w.-])", settings)
    )
