"""The places that every confined process of a run may write, may read, or may not see."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from gitstate.actions.workspace import Workspace
from gitstate.errors import UsageError
from gitstate.files import read_if_present, read_plain_file, stamp
from gitstate.git.process import split_paths
from gitstate.model.caches import is_cache
from gitstate.model.redaction import is_credential_file
from gitstate.sandbox import credentials
from gitstate.sandbox.docker import Docker
from gitstate.sandbox.ignored_folders import likely_files
from gitstate.sandbox.policy import SHARED_TEMP, is_within, real_paths
from gitstate.toolchains import token_formats

TEMP_VARIABLES = ("TMPDIR", "TMP", "TEMP")
_PATH = re.compile(r"/[^\s'\"`:;|&<>()=]+")
_SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".rb", ".pl")
_DATABASE_SOCKETS = (".s.PGSQL.*", "mysql.sock")
_MOST_READ = 16384
_MOST_IN_A_FOLDER = 100
"""Each hidden file costs every process a mount."""
_LOGIN_IN_CONFIG = re.compile(rb"(?i)://[^\s/@]*(:[^\s/@]+|[^\s/@:]{20})@|extraheader")


class Places:
    """The paths that a run's sandbox opens or hides.

    Each set is worked out once, so that starting a process costs little. All paths are real.
    """

    def __init__(self, workspace: Workspace, guarded_variables: Collection[str]) -> None:
        self._workspace = workspace
        self._settings = workspace.settings
        self._environ = workspace.repository.environ
        self._guarded_variables = guarded_variables
        self._at_top: dict[Path, tuple[object, tuple[Path, ...]]] = {}
        self.git_dir = workspace.repository.common_dir.resolve()
        self.docker = Docker(self._environ)

    @cached_property
    def cache(self) -> Path:
        """Where tools keep their downloads. The user's caches are not shared, since tools link to them."""
        folder = self._workspace.folder / "cache"
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        return folder

    @cached_property
    def temp(self) -> tuple[Path, ...]:
        return real_paths(SHARED_TEMP)

    @cached_property
    def writable(self) -> tuple[Path, ...]:
        sockets = self.docker.sockets_in_use if self._settings.allow_docker else ()
        return real_paths((self.cache, *map(_made, self._settings.allow_write), *sockets))

    @cached_property
    def allowed(self) -> tuple[Path, ...]:
        """What the user lets processes read, or write."""
        for name in self._settings.allow_read:
            if not os.path.exists(os.path.expanduser(name)):
                raise UsageError(f"--allow-read (grind.allowRead) names {name}, which does not exist")
        docker = (self.docker.settings,) if self._settings.allow_docker else ()
        return (*real_paths((*map(os.path.expanduser, self._settings.allow_read), *docker)), *self.writable)

    @cached_property
    def readable(self) -> tuple[Path, ...]:
        """What the user allows, and what a run plainly needs from a hidden folder or from /tmp."""
        settings = self._settings
        commands = " ".join((settings.agent_command, settings.setup, settings.verify_command))
        scripts = (path for path in real_paths(_PATH.findall(commands)) if _is_script(path))
        named = (
            part
            for name, value in self._environ.items()
            if name not in (*TEMP_VARIABLES, "OLDPWD") and name not in self._guarded_variables
            for part in value.split(os.pathsep)
            if os.path.isabs(part)
        )
        return (
            *(path for path in self.allowed if path not in self.writable),
            *self._entries_of_temp((*self.protected, *scripts, *real_paths(named))),
            *(path for temp in self.temp for name in _DATABASE_SOCKETS for path in temp.glob(name)),
            *self._hidden_programs(),
        )

    @cached_property
    def protected(self) -> tuple[Path, ...]:
        return (*real_paths([self._environ.get("HOME", "")]), self.git_dir, *self.checkouts, *self.state)

    @cached_property
    def stores(self) -> tuple[Path, ...]:
        """The places that hold credentials, ours among them."""
        config = self.git_dir / "config"
        logins = [config] if _LOGIN_IN_CONFIG.search(read_if_present(config) or b"") else []
        return (*real_paths((*credentials.stores(self._environ), *self.docker.sockets, *logins)), *self.state)

    @cached_property
    def state(self) -> tuple[Path, ...]:
        """Our keys, tokens and transcripts."""
        key_file = os.path.expanduser(self._settings.key_file)
        return real_paths((self._workspace.store.state_folder, key_file))

    @cached_property
    def checkouts(self) -> tuple[Path, ...]:
        """All of the user's working copies of this repository. The slots' own are not among them."""
        repository = self._workspace.repository
        listing = repository.git.text("worktree", "list", "--porcelain").split("\n")
        listed = (line.removeprefix("worktree ") for line in listing if line.startswith("worktree "))
        found = real_paths((*listed, *filter(None, [repository.checkout])))
        return tuple(path for path in found if (path / ".git").exists() and not is_within(path, self.state))

    @cached_property
    def is_temp_free(self) -> bool:
        """Whether /tmp holds nothing that has to be kept from processes."""
        kept = (*self.protected, *(path for path in self.stores if not path.is_socket()))
        return not any(is_within(path, self.temp) for path in kept)

    def credential_files(self, checkout: Path) -> tuple[Path, ...]:
        """The top is looked at again when it has changed, since the user may write one during the run."""
        now = stamp(checkout)
        if self._at_top.get(checkout, (None,))[0] != now:
            names = os.listdir(checkout) if checkout.is_dir() else ()
            self._at_top[checkout] = (
                now,
                (
                    *_credential_files(checkout, (name for name in names if name.startswith("."))),
                    *_bundlers_logins(checkout),
                ),
            )
        return (*self._untracked_credential_files[checkout], *self._at_top[checkout][1])

    @cached_property
    def _untracked_credential_files(self) -> dict[Path, tuple[Path, ...]]:
        found = {}
        for checkout in self.checkouts:
            git = self._workspace.repository.git_in(checkout)
            listing = ("ls-files", "-z", "--others", "--exclude-standard")
            runs = [git.start(*listing), git.start(*listing, "--ignored", "--directory")]
            names = [x for running in runs for x in split_paths(running.output()) if not is_cache(x)]
            folders = (name for name in names if name.endswith("/"))
            found[checkout] = (
                *_credential_files(checkout, names),
                *(path for name in folders for path in self._hidden_in(checkout, name)),
            )
        return found

    def _hidden_in(self, checkout: Path, name: str) -> tuple[Path, ...]:
        """The credential files in an ignored folder, or the folder itself if it is too much to go through."""
        search, folder = likely_files(checkout, name), checkout / name
        if not search.is_complete and not self._is_needed(checkout, folder):
            return real_paths([folder])
        files = _credential_files(checkout, search.names)
        is_too_many = len(files) > _MOST_IN_A_FOLDER and not self._is_needed(checkout, folder)
        return real_paths([folder]) if is_too_many else files

    def _is_needed(self, checkout: Path, folder: Path) -> bool:
        """Whether it has programs or a checkout. A repository of dotfiles ignores all that is installed."""
        programs = real_paths(filter(os.path.isabs, self._environ.get("PATH", "").split(os.pathsep)))
        is_home = any(is_within(home, [checkout]) for home in real_paths([self._environ.get("HOME", "")]))
        return is_home or any(is_within(path, [folder]) for path in (*programs, *self.protected))

    def _hidden_programs(self) -> Iterator[Path]:
        """Folders on PATH that lie in a hidden one, or are reached by a link that does, as fnm's are."""
        entries = map(Path, filter(os.path.isabs, self._environ.get("PATH", "").split(os.pathsep)))
        for entry in entries:
            links = (path.parent for path in (entry, *entry.parents) if os.path.islink(path))
            for path in real_paths((entry, *links)):
                if is_within(path, self.stores) and path not in self.stores:
                    yield path

    def _entries_of_temp(self, paths: Sequence[Path]) -> list[Path]:
        """The entries of /tmp that these paths lie in."""
        entries = (
            temp / path.relative_to(temp).parts[0]
            for temp in self.temp
            for path in paths
            if temp in path.parents
        )
        return [entry for entry in dict.fromkeys(entries) if entry not in self.stores]


def _credential_files(checkout: Path, names: Iterable[str]) -> tuple[Path, ...]:
    """Some, such as `.envrc` or a private key, are known only by what they hold."""
    starts = ((name, read_plain_file(checkout / name, _MOST_READ) or b"") for name in names)
    paths = (checkout / name for name, start in starts if is_credential_file(name, start))
    return real_paths(filter(os.path.isfile, paths))


def _bundlers_logins(checkout: Path) -> tuple[Path, ...]:
    """`bundle config --local` keeps them in the checkout."""
    file = checkout / ".bundle/config"
    text = os.fsdecode(read_plain_file(file, _MOST_READ) or b"")
    return real_paths([file]) if token_formats.bundler(text) != text else ()


def _is_script(path: Path) -> bool:
    return path.is_file() and (path.suffix in _SCRIPTS or os.access(path, os.X_OK))


def _made(name: str) -> Path:
    """Only what exists can be allowed. A missing path is made: a file if it has a suffix, else a folder."""
    path, setting = Path(name).expanduser(), "--allow-write (grind.allowWrite)"
    if os.path.exists(path):
        return path
    if re.search(r"[*?$]", name):
        raise UsageError(f"{setting} names {name}, but takes no pattern or variable; name the folder itself")
    try:
        if path.suffix in ("", ".d") or name.endswith("/"):
            path.mkdir(parents=True, exist_ok=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
    except OSError as error:
        raise UsageError(f"{setting} names {path}, which cannot be made: {error.strerror}") from None
    return path
