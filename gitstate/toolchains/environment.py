"""The environment of a slot, in which nothing resolves to the user's checkout."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from gitstate.model.caches import TOOLS
from gitstate.toolchains.programs import USER_PYTHON
from gitstate.toolchains.user_programs import is_python_environment, write_launchers

# Each names an active environment, redirects installs or builds, or is left by the command that started us.
_DROPPED = re.compile(
    r"VIRTUAL_ENV.*|_OLD_VIRTUAL_.*|CONDA_(PREFIX.*|DEFAULT_ENV|SHLVL|PROMPT_MODIFIER)|PYTHONHOME"
    r"|__PYVENV_LAUNCHER__|(POETRY|PIPENV)_ACTIVE|PIPENV_PIPFILE|PDM_(PYTHON|PROJECT.*)"
    r"|PIP_(TARGET|PREFIX|ROOT|USER|PYTHON)|UV_(PROJECT.*|SYSTEM_PYTHON|WORKING_DIR.*|FROZEN|LOCKED|NO_SYNC)"
    r"|CARGO_(BUILD_)?TARGET_DIR|CARGO_BUILD_BUILD_DIR|INIT_CWD|npm_(package|lifecycle)_.*|npm_config_local_prefix"
    r"|MAKEFLAGS|MAKELEVEL|MAKEOVERRIDES|MFLAGS|MIX_(BUILD_(PATH|ROOT)|DEPS_PATH|ENV)|DIRENV_.*|OLDPWD|_"
)
# Configuration and credentials are not code, and are not in the worktree.
_LEFT_ALONE = re.compile(
    r"HOME|TMPDIR|(XDG|GIT|GRIND|SSH|SSL|AWS)_.*|GNUPGHOME|CLAUDE_CONFIG_DIR|CODEX_HOME"
    r"|.*(CREDENTIALS|_CA_BUNDLE|_CERTS?)"
)
_FIXED = {
    "CI": "true",  # No watch mode and no prompts.
    "COMPOSER_PROCESS_TIMEOUT": "0",  # It would end a test script after five minutes.
    "COREPACK_ENABLE_AUTO_PIN": "0",
    "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0",
    "PDM_IGNORE_SAVED_PYTHON": "1",
    "PDM_USE_VENV": "true",
    "PDM_VENV_IN_PROJECT": "true",
    "PIPENV_VENV_IN_PROJECT": "1",
    "PIPENV_YES": "1",
    "PIP_REQUIRE_VIRTUALENV": "true",  # A stray `pip install` must not reach the global packages.
    "POETRY_VIRTUALENVS_CREATE": "true",
    "POETRY_VIRTUALENVS_IN_PROJECT": "true",
    "PYTHONDONTWRITEBYTECODE": "1",  # A .pyc outlives an edit of the same size made in the same second.
}
# A build server that one slot started would serve another from inside the wrong sandbox.
_NO_BUILD_SERVERS = {
    "DOTNET_CLI_USE_MSBUILD_SERVER": "0",
    "MSBUILDDISABLENODEREUSE": "1",
    "UseSharedCompilation": "false",
}


def slot_environment(environ: Mapping[str, str], worktree: Path, checkouts: Sequence[Path]) -> dict[str, str]:
    """The environment for setup, sessions and checks.

    If a Python environment is active, this writes launchers for its programs into `<worktree>.bin`.
    """
    entries = [entry for entry in environ.get("PATH", os.defpath).split(os.pathsep) if entry]
    prefixes = _python_environments(environ, entries)
    # A repository of dotfiles holds everything the user has installed, and the worktree too.
    home = Path(environ.get("HOME", "/")).resolve()
    roots = [root for root in map(Path.resolve, checkouts) if not home.is_relative_to(root)]
    roots.sort(key=lambda root: len(root.parts), reverse=True)

    slot = {
        name: value if _LEFT_ALONE.fullmatch(name) else _moved(value, roots, worktree)
        for name, value in environ.items()
        if not _DROPPED.fullmatch(name) and not _misleads(name, value, prefixes)
    }
    launchers = worktree.with_name(f"{worktree.name}.bin")
    if prefixes:
        write_launchers(launchers, prefixes, [*map(Path.absolute, checkouts), *roots])
    python = shutil.which("python3", path=os.pathsep.join(entries))
    if python and Path(python).parent.parent in prefixes:
        slot[USER_PYTHON] = python
    path = [str(worktree / ".venv/bin"), str(worktree / TOOLS / "bin")]
    for entry in entries:
        path.append(str(launchers) if Path(entry).parent in prefixes else _moved(entry, roots, worktree))
    # mise trusts a configuration by its path, and the worktree's is new to it.
    trusted = (environ.get("MISE_TRUSTED_CONFIG_PATHS"), str(worktree))
    slot["MISE_TRUSTED_CONFIG_PATHS"] = os.pathsep.join(filter(None, trusted))
    slot["GRADLE_OPTS"] = f"{slot.get('GRADLE_OPTS', '')} -Dorg.gradle.daemon=false".strip()
    slot |= _NO_BUILD_SERVERS
    return slot | _FIXED | {"PATH": os.pathsep.join(dict.fromkeys(path)), "PWD": str(worktree)}


def _python_environments(environ: Mapping[str, str], entries: Sequence[str]) -> list[Path]:
    active = [Path(environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if environ.get(name)]
    on_path = [Path(entry).parent for entry in entries if os.path.isabs(entry) and Path(entry).name == "bin"]
    return [prefix for prefix in dict.fromkeys(on_path) if prefix in active or is_python_environment(prefix)]


def _misleads(name: str, value: str, prefixes: Sequence[Path]) -> bool:
    if name == "UV_PYTHON":
        return any(Path(value).is_relative_to(prefix) for prefix in prefixes)
    # A Go workspace elsewhere lists the checkout; a production install leaves out the test tools.
    return (name == "GOWORK" and value != "off") or (name, value) == ("NODE_ENV", "production")


def _moved(value: str, roots: Sequence[Path], worktree: Path) -> str:
    """Points each entry of a path, or list of paths, that lies in a checkout at the worktree."""

    def move(entry: str) -> str:
        real = Path(os.path.realpath(entry))
        root = next((root for root in roots if real.is_relative_to(root)), None)
        return str(worktree / real.relative_to(root)) if root and not real.is_relative_to(worktree) else entry

    return os.pathsep.join(
        move(entry) if os.path.isabs(entry) else entry for entry in value.split(os.pathsep)
    )
