"""The sandbox of one run: its mechanism, and the policy and variables that each kind of process gets."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from gitstate import toolchains
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.files import read_if_present
from gitstate.git.process import split_paths
from gitstate.model.redaction import is_credential_file
from gitstate.sandbox import credentials, mechanisms
from gitstate.sandbox.policy import (
    SHARED_TEMP,
    UNCONFINED,
    Access,
    Confinement,
    Mechanism,
    Policy,
    is_within,
    real_paths,
)

_PATH = re.compile(r"/[^\s'\"`:;|&<>()=]+")
_SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".rb", ".pl")
_DATABASE_SOCKETS = (".s.PGSQL.*", "mysql.sock")
_LOGIN_IN_CONFIG = re.compile(rb"(?i)://[^\s/@]*(:[^\s/@]+|[^\s/@:]{20})@|extraheader")


class RunSandbox:
    """Only the user's own settings widen it, and they are read when the run starts."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._settings = workspace.settings
        self._environ = workspace.repository.environ
        self.is_on = self._settings.sandbox != "off"
        self.cache = workspace.folder / "cache"
        """Tools keep their downloads here. The user's caches are not shared, since tools link to them."""

    @cached_property
    def mechanism(self) -> Mechanism:
        """Raises `GrindError` if none works here."""
        path = self._environ.get("PATH", os.defpath)
        return mechanisms.choose(self._settings.sandbox, path, self._workspace.folder)

    def describe(self) -> str:
        """For the banner."""
        if not self.is_on:
            return "off, so agents and checks run with all your rights"
        try:
            return self.mechanism.name
        except GrindError:
            return "none works here; see: git grind doctor"

    def advice(self, output: str) -> str:
        """What to add when the target itself fails its setup or its check with this output."""
        if not self.is_on:
            return ""
        return (
            "\nIf it works in your own shell, the sandbox may be why. "
            "Widen that with --allow-write PATH, --allow-read PATH or --allow-env NAME, or use --sandbox off."
        )

    def withheld(self, *, is_setup: bool = False, kept: re.Pattern[str] | None = None) -> list[str]:
        """The names of the user's variables that a process does not get."""
        allowed = {name.removeprefix("setup:") if is_setup else name for name in self._settings.allow_env}
        return [name for name in self._guarded if name not in allowed and not (kept and kept.fullmatch(name))]

    def environment(self, environ: Mapping[str, str], access: Access, temp: Path) -> dict[str, str]:
        """`temp` is a folder of the slot's, for a mechanism that has no /tmp to offer."""
        if not self.is_on:
            return dict(environ)
        withheld = self.withheld(is_setup=access.is_setup, kept=access.variables)
        temporary = str(self._temp[0] if self._has_whole_temp else temp)
        return (
            {name: value for name, value in environ.items() if name not in withheld}
            | {name: temporary for name in ("TMPDIR", "TMP", "TEMP") if name == "TMPDIR" or name in environ}
            | self._cache_variables
            | dict(access.environ)
        )

    def confinement(self, *accesses: Access) -> Confinement:
        if not self.is_on:
            return UNCONFINED
        writable = (*self._writable, *real_paths(path for access in accesses for path in access.writable))
        readable = (*self._readable, *real_paths(path for access in accesses for path in access.readable))
        in_checkouts = (
            path
            for checkout, files in self._credential_files.items()
            if not is_within(checkout, writable)  # As under --execution-mode current.
            for path in (*files, *_credential_files_at_top(checkout))
        )
        hidden = (path for path in (*self._stores, *in_checkouts) if path not in (*writable, *readable))
        read_only = real_paths(path for access in accesses for path in access.read_only)
        policy = Policy(writable, tuple(dict.fromkeys(hidden)), readable, self._protected, read_only)
        return Confinement(self.mechanism, policy)

    @cached_property
    def _guarded(self) -> list[str]:
        if not self.is_on:
            return []
        return sorted(
            name
            for name in self._environ
            if credentials.is_guarded(name)
            and not name.startswith(("GIT_CONFIG_", "TG_TOKEN_BUDGET", "TG_TASK_TOKEN_BUDGET"))
        )

    @cached_property
    def _cache_variables(self) -> dict[str, str]:
        self.cache.mkdir(parents=True, exist_ok=True, mode=0o700)
        return toolchains.cache_variables(self._environ, self.cache)

    @cached_property
    def _checkouts(self) -> tuple[Path, ...]:
        """All of the user's working copies of this repository. The slots' own are not among them."""
        repository = self._workspace.repository
        listing = repository.git.text("worktree", "list", "--porcelain").split("\n")
        listed = (line.removeprefix("worktree ") for line in listing if line.startswith("worktree "))
        found = real_paths((*listed, *filter(None, [repository.checkout])))
        return tuple(path for path in found if (path / ".git").exists() and not is_within(path, self._state))

    @cached_property
    def _state(self) -> tuple[Path, ...]:
        """Our keys, tokens and transcripts."""
        key_file = os.path.expanduser(self._settings.key_file)
        return real_paths((self._workspace.store.state_folder, key_file))

    @cached_property
    def _protected(self) -> tuple[Path, ...]:
        own = real_paths((self._environ.get("HOME", ""), self._workspace.repository.common_dir))
        return (*own, *self._checkouts, *self._state)

    @cached_property
    def _stores(self) -> tuple[Path, ...]:
        config = self._workspace.repository.common_dir / "config"
        logins = [config] if _LOGIN_IN_CONFIG.search(read_if_present(config) or b"") else []
        return (*real_paths((*credentials.stores(self._environ), *logins)), *self._state)

    @cached_property
    def _credential_files(self) -> dict[Path, tuple[Path, ...]]:
        """Those that git does not track, outside the folders that it ignores whole."""
        found = {}
        for checkout in self._checkouts:
            git = self._workspace.repository.git_in(checkout)
            listing = ("ls-files", "-z", "--others", "--exclude-standard")
            runs = [git.start(*listing), git.start(*listing, "--ignored", "--directory")]
            names = (name for running in runs for name in split_paths(running.output()))
            found[checkout] = _files(checkout / name for name in names if is_credential_file(name, b""))
        return found

    @cached_property
    def _writable(self) -> tuple[Path, ...]:
        self.cache.mkdir(parents=True, exist_ok=True, mode=0o700)
        return real_paths((self.cache, *map(_made, self._settings.allow_write)))

    @cached_property
    def _readable(self) -> tuple[Path, ...]:
        """What the user allows, and what a run plainly needs from a hidden folder or from /tmp."""
        settings, environ = self._settings, self._environ
        commands = " ".join((settings.agent_command, settings.setup, settings.verify_command))
        scripts = (path for path in real_paths(_PATH.findall(commands)) if _is_script(path))
        named = (
            part
            for name, value in environ.items()
            if name not in ("TMPDIR", "TMP", "TEMP", "OLDPWD", *self._guarded)
            for part in value.split(os.pathsep)
            if os.path.isabs(part)
        )
        return (
            *real_paths(map(os.path.expanduser, settings.allow_read)),
            *self._entries_of_temp((*self._protected, *scripts, *real_paths(named))),
            *(path for temp in self._temp for name in _DATABASE_SOCKETS for path in temp.glob(name)),
            *self._hidden_programs(),
        )

    def _hidden_programs(self) -> Iterator[Path]:
        """Folders on PATH that lie in a hidden one, or are reached by a link that does, as fnm's are."""
        entries = map(Path, filter(os.path.isabs, self._environ.get("PATH", "").split(os.pathsep)))
        for entry in entries:
            link = next((path for path in (entry, *entry.parents) if path.is_symlink()), entry / "-")
            for path in real_paths((entry, link.parent)):
                if is_within(path, self._stores) and path not in self._stores:
                    yield path

    @cached_property
    def _temp(self) -> tuple[Path, ...]:
        return real_paths(SHARED_TEMP)

    @cached_property
    def _has_whole_temp(self) -> bool:
        kept = (*self._protected, *(path for path in self._stores if not path.is_socket()))
        return self.mechanism.has_private_temp or not any(is_within(path, self._temp) for path in kept)

    def _entries_of_temp(self, paths: Sequence[Path]) -> list[Path]:
        """The entries of /tmp that these paths lie in."""
        entries = (
            temp / path.relative_to(temp).parts[0]
            for temp in self._temp
            for path in paths
            if temp in path.parents
        )
        return [entry for entry in dict.fromkeys(entries) if entry not in self._stores]


def _credential_files_at_top(checkout: Path) -> tuple[Path, ...]:
    """Looked for at each start, since the user may write one while the run goes on."""
    names = (name for name in os.listdir(checkout) if name.startswith(".")) if checkout.is_dir() else ()
    return _files(checkout / name for name in names if is_credential_file(name, b""))


def _files(paths: Iterator[Path]) -> tuple[Path, ...]:
    return real_paths(path for path in paths if path.is_file())


def _is_script(path: Path) -> bool:
    return path.is_file() and (path.suffix in _SCRIPTS or os.access(path, os.X_OK))


def _made(name: str) -> Path:
    """Only what exists can be allowed. A missing path is made: a file if it has a suffix, else a folder."""
    path = Path(name).expanduser().absolute()
    try:
        if not path.exists():
            (path.parent if path.suffix else path).mkdir(parents=True, exist_ok=True)
            path.touch()
    except OSError as error:
        raise GrindError(f"--allow-write names {path}, which cannot be made: {error.strerror}") from None
    return path
