"""The settings by which package managers reach their registries, and the tokens in them."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from gitstate.toolchains import token_formats
from gitstate.toolchains.manifests import read_text
from gitstate.toolchains.project import Folder, Project, matching
from gitstate.toolchains.user_folders import UserFolders

MAVEN_OPTIONS = "MAVEN_DEBUG_OPTS"
"""Maven has no variable for its settings. This one has options for its JVM, such as its home."""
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
_INDEX_SETTING = re.compile(r"(?m)^[ \t]*(?:(?:extra[-_])?index(?:[-_]url)?[ \t]*[=:]|\[\[index\]\])")
_ADDRESS_VARIABLE = re.compile(
    r"(?i)(PIP|UV)_(\w+_)?INDEX(_URL)?|PDM_PYPI_URL|(npm_config|YARN_NPM|COREPACK_NPM)_registry(_SERVER)?"
    r"|GO(PROXY|PRIVATE)|CARGO_REGISTRIES_\w+_INDEX"
)


class SettingsFile(NamedTuple):
    """A file of the user's that may hold a token beside settings that every process needs."""

    path: Path
    variable: str = ""
    """One that makes its tool read another file in this one's place."""
    without_tokens: Callable[[str], str] = token_formats.common
    inside: str = ""
    """Its path in the folder that `variable` names, if that names a folder."""
    tool: str = ""
    """Given for a tool that downloads as it builds, which setup then has to do ahead of it."""
    needed_with: tuple[str, ...] = ()
    """The files that show a project to use a tool which cannot be kept from reading this one."""

    @property
    def folder(self) -> Path:
        """The one that `variable` stands for, if that names a folder."""
        return self.path.parents[self.inside.count("/")]


def user_settings(environ: Mapping[str, str]) -> list[SettingsFile]:
    """The user's settings files for package managers, as far as they exist."""
    user = UserFolders(environ)
    npmrc = user.named("npm_config_userconfig", user.named("NPM_CONFIG_USERCONFIG", ".npmrc"))
    pip = user.named("PIP_CONFIG_FILE", user.config / "pip/pip.conf")
    of_pip = (
        pip,
        user.config / "pip/pip.conf",
        user.native_config / "pip/pip.conf",
        user.home / ".pip/pip.conf",
    )
    others = (
        *of_pip,
        *(user.home / name for name in (*NODE_SETTINGS, ".bunfig.toml")),
        *(user.config / name for name in ("pnpm/rc", ".bunfig.toml", "uv/uv.toml")),
    )
    variables = dict.fromkeys(others, "") | {
        npmrc: "npm_config_userconfig",
        next(filter(os.path.isfile, of_pip), pip): "PIP_CONFIG_FILE",
        user.named("PDM_CONFIG_FILE", user.native_config / "pdm/config.toml"): "PDM_CONFIG_FILE",
        user.named("GOENV", user.native_config / "go/env"): "GOENV",
    }
    if os.path.isabs(
        environ.get("UV_CONFIG_FILE", "")
    ):  # Only if set, since it turns off a project's settings.
        variables[Path(environ["UV_CONFIG_FILE"])] = "UV_CONFIG_FILE"
    files = (*(SettingsFile(*pair) for pair in variables.items()), *_in_other_formats(user))
    return [file for file in files if os.path.isfile(file.path)]


def must_be_readable(file: SettingsFile, project: Project) -> bool:
    """Whether a tool of this project reads the file whatever the variables say, and fails if it cannot.

    Yarn and Cargo read their settings in every folder above the project, and conda those in the home folder.
    """
    if file.path.name in (".npmrc", ".yarnrc", ".yarnrc.yml"):
        return "yarn" in read_text(project, "package.json") or bool(matching(project, ["**/yarn.lock"]))
    return bool(matching(project, file.needed_with))


def _in_other_formats(user: UserFolders) -> Iterator[SettingsFile]:
    def in_folder(
        variable: str, default: str | Path, name: str, form: Callable[[str], str], tool: str = ""
    ) -> SettingsFile:
        return SettingsFile(user.named(variable, default) / name, variable, form, name, tool)

    maven = ".m2/settings.xml"
    yield SettingsFile(user.home / maven, MAVEN_OPTIONS, token_formats.maven, maven, "maven")
    yield in_folder("GRADLE_USER_HOME", ".gradle", "gradle.properties", token_formats.properties, "gradle")
    gradle = user.named("GRADLE_USER_HOME", ".gradle")
    for script in (*gradle.glob("init.gradle*"), *gradle.glob("init.d/*")):
        name = str(script.relative_to(gradle))
        yield in_folder("GRADLE_USER_HOME", ".gradle", name, token_formats.gradle_script, "gradle")
    for name in ("NuGet.config", "NuGet.Config"):
        yield in_folder("DOTNET_CLI_HOME", "", f".nuget/NuGet/{name}", token_formats.nuget, "dotnet")
    yield SettingsFile(user.config / "NuGet/NuGet.Config", "", token_formats.nuget)
    bundler = user.named("BUNDLE_USER_CONFIG", user.named("BUNDLE_USER_HOME", ".bundle") / "config")
    yield SettingsFile(bundler, "BUNDLE_USER_CONFIG", token_formats.bundler)
    yield SettingsFile(user.home / ".gemrc", "GEMRC", token_formats.addresses)
    poetry, uv = user.native_config / "pypoetry", user.data / "uv/credentials"
    yield in_folder("POETRY_CONFIG_DIR", poetry, "auth.toml", token_formats.only_logins)
    yield in_folder("POETRY_CONFIG_DIR", poetry, "config.toml", token_formats.common)
    yield in_folder("UV_CREDENTIALS_DIR", uv, "credentials.toml", token_formats.only_logins)
    yield SettingsFile(user.cargo / "config.toml", needed_with=("**/Cargo.toml",))
    of_conda = ("**/environment*.y*ml", "**/conda*.y*ml", "**/meta.yaml")
    yield SettingsFile(user.home / ".condarc", "", token_formats.conda, needed_with=of_conda)
    for folder in (user.home / ".composer", user.config / "composer"):
        yield in_folder("COMPOSER_HOME", folder, "auth.json", token_formats.composer_logins)
        yield in_folder("COMPOSER_HOME", folder, "config.json", token_formats.composer_settings)
    yield in_folder("HEX_HOME", ".hex", "hex.config", token_formats.hex_terms)
    for name in ("hex", "rebar3"):
        yield SettingsFile(user.config / name / "hex.config", "", token_formats.hex_terms)


def token_files(environ: Mapping[str, str]) -> list[Path]:
    """Files that hold tokens and nothing else."""
    return [UserFolders(environ).cargo / name for name in ("credentials", "credentials.toml")]


def addresses(environ: Mapping[str, str]) -> dict[str, str]:
    """The variables that name a registry."""
    return {name: value for name, value in environ.items() if _ADDRESS_VARIABLE.fullmatch(name)}


def is_index_for_pip_alone(environ: Mapping[str, str]) -> bool:
    """Whether the user has given pip a package index, and uv none.

    uv does not read pip's settings, so it would ask the public index for private packages.
    """
    user, system = UserFolders(environ), Folder(Path("/"))
    homes = (user.config, user.native_config)
    of_pip = (
        *(folder / "pip/pip.conf" for folder in (*homes, Path("/etc/xdg"))),
        user.home / ".pip/pip.conf",
        user.named("PIP_CONFIG_FILE", "/etc/pip.conf"),
        Path("/etc/pip.conf"),
    )
    of_uv = (user.named("UV_CONFIG_FILE", user.config / "uv/uv.toml"), Path("/etc/uv/uv.toml"))

    def has_index(prefix: str, files: tuple[Path, ...]) -> bool:
        in_variable = any(value and name.startswith(prefix) for name, value in addresses(environ).items())
        return in_variable or any(_INDEX_SETTING.search(read_text(system, str(file))) for file in files)

    return has_index("PIP_", of_pip) and not has_index("UV_", of_uv)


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
