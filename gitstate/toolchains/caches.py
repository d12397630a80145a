"""Where tools keep their downloads in the sandbox, which lets them write to no folder of the user's.

Some keep settings or installed programs in the same folder. Ours then has links to the user's, so that they
are still found, and new things can be put beside them.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gitstate.files import is_reached_by_link
from gitstate.toolchains.registries import SettingsFile
from gitstate.toolchains.user_folders import UserFolders

_FOLDERS = {
    "XDG_CACHE_HOME": "xdg",
    "XDG_DATA_HOME": "data",
    "XDG_STATE_HOME": "state",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "UV_PYTHON_INSTALL_DIR": "uv-python",
    "UV_PYTHON_BIN_DIR": "bin",
    "UV_TOOL_DIR": "uv-tools",
    "UV_TOOL_BIN_DIR": "bin",
    "POETRY_CACHE_DIR": "poetry",
    "PDM_CACHE_DIR": "pdm",
    "PDM_LOG_DIR": "pdm-logs",
    "PIPENV_CACHE_DIR": "pipenv",
    "HATCH_DATA_DIR": "hatch",
    "VIRTUALENV_OVERRIDE_APP_DATA": "virtualenv",
    "CONDA_PKGS_DIRS": "conda",
    "PRE_COMMIT_HOME": "pre-commit",
    "npm_config_cache": "npm",
    "PNPM_HOME": "pnpm",
    "pnpm_config_store_dir": "pnpm/store",
    "YARN_GLOBAL_FOLDER": "yarn",
    "COREPACK_HOME": "corepack",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "DENO_DIR": "deno",
    "PLAYWRIGHT_BROWSERS_PATH": "playwright",
    "CYPRESS_CACHE_FOLDER": "cypress",
    "PUPPETEER_CACHE_DIR": "puppeteer",
    "CHROME_CONFIG_HOME": "chrome",
    "CARGO_HOME": "cargo",
    "GOPATH": "go",
    "GOCACHE": "go-build",
    "GOMODCACHE": "go-modules",
    "GRADLE_USER_HOME": "gradle",
    "MAVEN_USER_HOME": "maven",
    "CCACHE_DIR": "ccache",
    "CCACHE_TEMPDIR": "ccache/tmp",
    "BUILDX_CONFIG": "buildx",
    "NUGET_PACKAGES": "nuget",
    "DOTNET_CLI_HOME": "dotnet",
    "GEM_HOME": "gems",
    "GEM_SPEC_CACHE": "gem-specs",
    "BUNDLE_USER_CACHE": "bundler",
    "COMPOSER_CACHE_DIR": "composer",
    "MIX_HOME": "mix",
    "HEX_HOME": "hex",
    "REBAR_CACHE_DIR": "rebar",
    "CLANG_MODULE_CACHE_PATH": "clang-modules",
}
# Without these a tool uses one of the folders above, or the project's own setting.
_MOVED_IF_SET = """
    YARN_CACHE_FOLDER npm_config_store_dir npm_config_devdir GOBIN GOLANGCI_LINT_CACHE SCCACHE_DIR
    MISE_CACHE_DIR MISE_STATE_DIR MYPY_CACHE_DIR RUFF_CACHE_DIR HATCH_CACHE_DIR
    NUGET_HTTP_CACHE_PATH
"""
_OTHER_SETTINGS = (
    "init.gradle* init.d/* gradle.properties config.json config.toml toolchains.xml extensions.xml"
)
_DOWNLOADS_OF_GRADLE = ("gradle/caches", "gradle/wrapper", "gradle/jdks")
_FIXED = {
    "UV_LINK_MODE": "copy",  # With hard links, an edit in .venv would change the cache for every slot.
    "PYENV_REHASH_TIMEOUT": "1",  # Under Landlock an older pyenv takes the refusal for a lock, and waits.
}


class _Borrowed(NamedTuple):
    """Entries of a folder of the user's that one of ours links to."""

    ours: str
    theirs: Path
    pattern: str


def prepare_caches(environ: Mapping[str, str], cache: Path, work: Path, *, uses_pnpm: bool) -> dict[str, str]:
    """Fills `cache` with its links. Returns the variables that send there each tool that runs in `work`."""
    user = UserFolders(environ)
    for ours, theirs, pattern in _borrowed(user):
        for source in theirs.glob(pattern):
            _link(cache, f"{ours}/{source.relative_to(theirs)}", source)
    _lend_cargo_settings(user.cargo, cache, work)
    folders = _FOLDERS | {name: name.lower() for name in _MOVED_IF_SET.split() if name in environ}
    if uses_pnpm:  # npm warns of a setting that it does not know.
        folders["npm_config_store_dir"] = _FOLDERS["pnpm_config_store_dir"]
    folders |= {name: folders[name.lower()] for name in environ if name.lower() in folders}
    if environ.get("PLAYWRIGHT_BROWSERS_PATH") == "0":  # They are in node_modules.
        del folders["PLAYWRIGHT_BROWSERS_PATH"]
    moved = {name: str(cache / folder) for name, folder in folders.items()}
    return moved | _FIXED | _for_maven(user, cache) | _for_ruby(environ)


def folder_with_settings(cache: Path, file: SettingsFile, copies: Mapping[str, Path]) -> Path:
    """A second home for that file's tool, with `copies` in the place of the user's settings files."""
    name = f"without-tokens/{file.variable.lower()}-{_short_hash(file.folder, copies)}"
    for inside, copy in copies.items():
        _link(cache, f"{name}/{inside}", copy)
    beside = file.folder if file.tool == "gradle" else file.path.parent
    for source in (path for glob in _OTHER_SETTINGS.split() for path in beside.glob(glob)):
        _link(cache, f"{name}/{source.relative_to(file.folder)}", source)
    for shared in _DOWNLOADS_OF_GRADLE if file.tool == "gradle" else ():
        if not is_reached_by_link(cache, shared):
            with suppress(OSError):
                (cache / shared).mkdir(parents=True, exist_ok=True)
            _link(cache, f"{name}/{Path(shared).name}", cache / shared)
    return cache / name


def config_with_settings(parent: Path, user: UserFolders, copies: Mapping[str, Path]) -> Path:
    """A second folder for configuration, with links to `copies` and to all else in the user's.

    A later call adds what the user's has gained.
    """
    top = parent / f"config-{_short_hash(user.config, copies)}"
    links = dict(copies)
    if not user.environ.get("XDG_CONFIG_HOME"):  # Once that is set, Bun looks for these there.
        links = {name: user.home / name for name in (".bunfig.toml", ".npmrc")} | links
    on_the_way = {folder for name in copies for folder in Path(name).parents}
    for folder in on_the_way:
        for source in (user.config / folder).glob("*"):
            if folder / source.name not in on_the_way:
                links.setdefault(str(folder / source.name), source)
    for name, source in links.items():
        if os.path.exists(source):
            _link(top, name, source)
    return top


def _short_hash(folder: Path, copies: Mapping[str, Path]) -> str:
    return hashlib.sha256(ascii((folder, sorted(copies.items()))).encode()).hexdigest()[:16]


def _borrowed(user: UserFolders) -> Iterator[_Borrowed]:
    yield _Borrowed("data", user.data, "*")
    yield _Borrowed("state", user.state, "git-grind")
    # uv passes over a Python whose own folder is a link.
    yield _Borrowed("uv-python", user.named("UV_PYTHON_INSTALL_DIR", user.data / "uv/python"), "[!.]*/*")
    corepack = user.named("COREPACK_HOME", user.cache / "node/corepack")
    yield _Borrowed("corepack", corepack, "v1/*/*")
    playwright = user.named("PLAYWRIGHT_BROWSERS_PATH", user.native_cache / "ms-playwright")
    yield _Borrowed("playwright", playwright, "*-*")
    cypress = user.named("CYPRESS_CACHE_FOLDER", user.native_cache / "Cypress")
    yield _Borrowed("cypress", cypress, "*/Cypress*")
    yield _Borrowed("puppeteer", user.named("PUPPETEER_CACHE_DIR", ".cache/puppeteer"), "*/*")
    yield _Borrowed("cargo", user.cargo, "bin/*")
    yield _Borrowed("cargo", user.cargo, "credentials*")
    yield _Borrowed("go", user.named("GOPATH", "go"), "bin/*")
    gradle = user.named("GRADLE_USER_HOME", ".gradle")
    yield from (_Borrowed("gradle", gradle, pattern) for pattern in ("gradle.properties", "init.*"))
    mix = user.named("MIX_HOME", ".mix")
    yield from (_Borrowed("mix", mix, pattern) for pattern in ("archives/*/*", "elixir/*/*", "rebar*"))
    yield _Borrowed("hex", user.named("HEX_HOME", ".hex"), "hex.config")
    yield _Borrowed("dotnet", user.named("DOTNET_CLI_HOME", ""), ".nuget/NuGet/NuGet.[Cc]onfig")
    yield _Borrowed("ccache", user.named("CCACHE_DIR", user.config / "ccache"), "ccache.conf")


def _lend_cargo_settings(theirs: Path, cache: Path, work: Path) -> None:
    """Cargo also reads each `.cargo` above the project, and would join a list that it read twice."""
    is_found_anyway = theirs.name == ".cargo" and work.resolve().is_relative_to(theirs.parent.resolve())
    for name in ("config", "config.toml"):
        if (theirs / name).exists() and not is_found_anyway:
            _link(cache, f"cargo/{name}", theirs / name)
        elif not is_reached_by_link(cache, f"cargo/{name}"):
            (cache / "cargo" / name).unlink(missing_ok=True)


def _for_maven(user: UserFolders, cache: Path) -> dict[str, str]:
    """From version 3.9 it also reads, as a tail, what the user has installed."""
    places = {"local": cache / "maven/repository", "local.tail": user.home / ".m2/repository"}
    name, options = "MAVEN_OPTS", [f"-Dmaven.repo.{key}={path}" for key, path in places.items()]
    if re.search(r"\s", "".join(options)):  # Maven's launcher knows no quotes, and Java does.
        name, options = "JAVA_TOOL_OPTIONS", [f'"{option}"' for option in options]
    return {name: " ".join((user.environ.get(name, ""), *options)).strip()}


def _for_ruby(environ: Mapping[str, str]) -> dict[str, str]:
    """The user's gems are still found. A separator at the end stands for Ruby's own folders."""
    theirs = environ.get("GEM_HOME")
    return {"GEM_PATH": os.pathsep.join((theirs, environ.get("GEM_PATH", "")))} if theirs else {}


def _link(cache: Path, name: str, source: Path) -> None:
    """Processes write to the cache, so no link in it is followed. What they have put there stays."""
    link = cache / name
    if is_reached_by_link(cache, name) or os.path.exists(link):
        return
    with suppress(OSError):  # Another run was first, or a file is in the way.
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(source)
