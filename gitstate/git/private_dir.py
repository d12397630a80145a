"""The git directory that a slot's processes see. It borrows the user's objects, and nothing flows back."""

import hashlib
import os
import re
import shlex
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gitstate.files import delete, read_if_present, read_plain_file, stamp
from gitstate.git.installed_hooks import InstalledHooks
from gitstate.git.repository import Repository
from gitstate.git.slot_config import SlotConfig

_KEPT = "modules/"
"""Submodules' own git directories, which are costly to make again."""
_FOLDERS = ("", "objects/", "objects/info/", "refs/", "info/", "hooks/")
_OF_THE_WORKTREE = ("index", "info/sparse-checkout")
_OF_THE_REPOSITORY = ("shallow", "info/exclude", "info/attributes")
_MOST_READ = 64 * 2**20
_LONGEST_POINTER = 8192


class Shelved(NamedTuple):
    """A commit that a session put under a name: its stash, or the tip of a branch."""

    commit: str
    time: int
    """When the name was written, as a file's `st_mtime_ns`."""


class Traces(NamedTuple):
    """What a session left in a git directory. It is read from the files, so nothing there is run."""

    head: str
    """Empty if HEAD names no commit, or the directory is wrecked."""
    index_file: Path | None
    """The session's index, if it changed that."""
    stash: Shelved | None
    older_stashes: list[Shelved]
    branches: list[Shelved]
    """Those that it made or moved, newest first, and then what it committed on no branch and left."""
    committed_on: str
    """The commit that it began on, if it left that by nothing but commits and amends, which undo no file."""
    reset_from: str
    """The commit of its own that it last left by a reset, if any."""
    is_sparse: bool
    """Whether files may be missing because they are not checked out."""


class _Move(NamedTuple):
    """A line of HEAD's reflog."""

    old: str
    new: str
    message: str


class PrivateGitDir:
    """A slot's own git directory, which its processes use in place of the user's.

    It is rebuilt before each use, so whatever one process did to it is gone by the next.
    """

    def __init__(self, repository: Repository, config: SlotConfig, folder: Path, worktree: Path) -> None:
        self.path = folder / "git"
        self._repository = repository
        self._config = config
        self._pointer = worktree / ".git"
        self._pointer_text = b"gitdir: " + bytes(self.path) + b"\n"
        self._index_stamp: tuple[int, ...] = ()
        self._tags = _Tags(repository)

    def variables(self, *, is_setup: bool = False) -> dict[str, str]:
        name = "user-config-for-setup" if is_setup else "user-config"
        return {"GIT_CONFIG_GLOBAL": str(self.path / name), "GIT_CONFIG_NOSYSTEM": "1"}

    def rebuild(
        self, ours: Path, head: str, target: str, base: str, hooks: InstalledHooks, *, is_setup: bool = False
    ) -> None:
        """Puts the directory in order for a process.

        It gets HEAD, the index of our own git directory `ours`, and the target's names at `base`.
        """
        common = self._repository.common_dir
        refs = {f"refs/heads/{target}": base, f"refs/remotes/origin/{target}": base} | self._tags.below(base)
        files = {
            "HEAD": f"{head}\n".encode(),
            "config": hooks.config + self._config.local,
            "user-config": self._config.user,
            "packed-refs": os.fsencode("".join(f"{id} {name}\n" for name, id in refs.items())),
            "objects/info/alternates": _quoted(common / "objects") + b"\n",
            **({"user-config-for-setup": self._config.user_for_setup} if is_setup else {}),
            **{f"hooks/{name}": text.encode() for name, text in hooks.scripts.items()},
            **self._hook_launchers(),
        }
        self._hold_only(files)
        for source, names in ((ours, _OF_THE_WORKTREE), (common, _OF_THE_REPOSITORY)):
            for name in names:
                _copy_if_present(f"{source}/{name}", f"{self.path}/{name}")
        if (common / "git-crypt").is_dir():
            (self.path / "git-crypt").symlink_to(common / "git-crypt")
        self._index_stamp = stamp(self.path / "index")
        self.attach()

    def attach(self) -> None:
        """Points the worktree at this directory, whatever has taken the pointer's place."""
        if read_plain_file(self._pointer, _LONGEST_POINTER) != self._pointer_text:
            delete(self._pointer)
            _create(str(self._pointer), self._pointer_text, 0o644)

    def traces(self) -> Traces:
        branches = self._loose_branches()
        # Any pointer will do, since the user's `git worktree repair` rewrites ours.
        has_pointer = (read_plain_file(self._pointer, _LONGEST_POINTER) or b"").startswith(b"gitdir: ")
        head = self._head(branches) if has_pointer else ""
        index = self.path / "index"
        has_staged = stamp(index) != self._index_stamp and index.is_file()
        moves = [_Move(*x) for x in re.findall(r"(?m)^(\w+) (\w+) [^\t]*\t(.*)", self._read("logs/HEAD"))]
        left = (x.old for x in moves[::-1] if x.message.startswith(f"checkout: moving from {x.old} "))
        resets = (x.old for x in moves[::-1] if x.message.startswith("reset") and x.old != x.new)
        stashes = re.findall(r"(?m)^\w+ (\w+) ", self._read("logs/refs/stash"))
        return Traces(
            head,
            index if has_staged else None,
            self._shelved("refs/stash"),
            [Shelved(id, 0) for id in stashes[-2::-1] if self._repository.is_id(id)],
            [
                *sorted(branches.values(), key=lambda branch: -branch.time),
                *(Shelved(commit, 0) for commit in left if self.holds(commit)),
            ],
            _committed_on(moves, head),
            next(filter(self.holds, resets), ""),
            has_staged and os.path.exists(self.path / "info/sparse-checkout"),
        )

    def is_worktree(self, folder: Path) -> bool:
        """Whether a process made this folder with `git worktree add`."""
        pointer = os.fsdecode(read_plain_file(folder / ".git", _LONGEST_POINTER) or b"")
        git_dir = os.path.realpath(folder / pointer.removeprefix("gitdir: ").removesuffix("\n"))
        return os.path.dirname(git_dir) == os.path.realpath(self.path / "worktrees")

    def added_exclusions(self) -> bytes:
        """The session's `info/exclude`, if that is not the user's."""
        theirs = read_plain_file(f"{self.path}/info/exclude", _MOST_READ) or b""
        return b"" if theirs == read_if_present(self._repository.common_dir / "info/exclude") else theirs

    def holds(self, id: str) -> bool:
        """Whether a process wrote this object here, as against borrowing it. A packed one is not seen."""
        return os.path.exists(f"{self.path}/objects/{id[:2]}/{id[2:]}")

    def hand_over_lfs_objects(self) -> None:
        """Copies the LFS objects that were made here to the user's repository.

        For commits that are imported whole. Files that we stage ourselves need none of this.
        """
        for source in (self.path / "lfs/objects").glob("??/??/*"):
            copy = self._repository.common_dir / source.relative_to(self.path)
            if source.is_file() and not copy.exists():
                with source.open("rb") as file:
                    is_whole = hashlib.file_digest(file, "sha256").hexdigest() == source.name
                if is_whole:
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(source, copy)

    def _hold_only(self, files: dict[str, bytes]) -> None:
        """Reading a file costs far less than making it, so one that is still right stays.

        So does the directory itself, which a sandbox may have mounted.
        """
        missing = dict(files)
        for folder in _FOLDERS:
            place = f"{self.path}/{folder}"
            if not os.path.isdir(place):
                os.mkdir(place)
            os.chmod(place, 0o700)
            for entry in list(os.scandir(place)):
                name = folder + entry.name
                if name in files and _is_unchanged(entry, files[name], _mode(name)):
                    del missing[name]
                elif not entry.is_dir(follow_symlinks=False):
                    os.unlink(entry)
                elif f"{name}/" not in (*_FOLDERS, _KEPT):
                    delete(Path(entry))
        for name, content in missing.items():
            _create(f"{self.path}/{name}", content, _mode(name))

    def _hook_launchers(self) -> dict[str, bytes]:
        """Not `core.hooksPath`, which installers of hooks refuse or would write through."""
        folder = self._repository.common_dir / "hooks"
        names = [name for name in os.listdir(folder) if "." not in name] if folder.is_dir() else []
        return {
            f"hooks/{name}": os.fsencode(f'#!/bin/sh\nexec {shlex.quote(str(folder / name))} "$@"\n')
            for name in names
            if (folder / name).is_file() and os.access(folder / name, os.X_OK)
        }

    def _head(self, branches: dict[str, Shelved]) -> str:
        head = self._read("HEAD").strip()
        if head.startswith("ref: "):
            branch = head.removeprefix("ref: ")
            if branch in branches:
                return branches[branch].commit
            packed = re.search(rf"(?m)^(\w+) {re.escape(branch)}$", self._read("packed-refs"))
            head = packed[1] if packed else ""
        return head if self._repository.is_id(head) else ""

    def _loose_branches(self) -> dict[str, Shelved]:
        paths = (Path(top, name) for top, _, names in os.walk(self.path / "refs/heads") for name in names)
        names = (str(path.relative_to(self.path)) for path in paths)
        return {name: shelved for name in names if (shelved := self._shelved(name))}

    def _shelved(self, ref: str) -> Shelved | None:
        with suppress(OSError):
            time, commit = os.lstat(f"{self.path}/{ref}").st_mtime_ns, self._read(ref).strip()
            if self._repository.is_id(commit):
                return Shelved(commit, time)
        return None

    def _read(self, name: str) -> str:
        return os.fsdecode(read_plain_file(self.path / name, _MOST_READ) or b"")


class _Tags:
    """The user's tags, from which builds take their version. Git is asked only if the answer may differ."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._stamps: list[tuple[int, ...]] = []
        self._has_any = False
        self._by_base: dict[str, dict[str, str]] = {}

    def below(self, base: str) -> dict[str, str]:
        repository = self._repository
        places = ("refs/tags", "packed-refs", "reftable/tables.list")
        stamps = [stamp(f"{repository.common_dir}/{name}") for name in places]
        if stamps != self._stamps:
            self._stamps, self._by_base = stamps, {}
            self._has_any = bool(repository.refs("--count=1", "refs/tags"))
        if self._has_any and base not in self._by_base:
            self._by_base = {base: repository.refs(f"--merged={base}", "refs/tags")}
        return self._by_base.get(base, {})


def _committed_on(moves: list[_Move], head: str) -> str:
    """Where HEAD's reflog begins, if nothing but commits and amends lead from there to `head`."""
    start = reached = moves[0].old if moves else ""
    for old, new, message in moves:
        if old != reached or (not message.startswith("commit") and old != new):
            return ""
        reached = new
    return start if reached == head else ""


def _quoted(path: Path) -> bytes:
    """As git reads a path in a list of alternates, whatever is in its name."""
    return b'"%s"' % bytes(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")


def borrowing_from(git_dir: Path) -> dict[str, str]:
    """The variable that lets our own git read the objects of a private directory."""
    return {"GIT_ALTERNATE_OBJECT_DIRECTORIES": os.fsdecode(_quoted(git_dir / "objects"))}


def _mode(name: str) -> int:
    return 0o700 if name.startswith("hooks/") else 0o600


def _is_unchanged(entry: os.DirEntry[str], content: bytes, mode: int) -> bool:
    has_mode = entry.stat(follow_symlinks=False).st_mode == stat.S_IFREG | mode
    return has_mode and read_plain_file(entry.path, len(content) + 1) == content


def _copy_if_present(source: str, copy: str) -> None:
    """With its time, which git compares with that of the files in an index."""
    with suppress(FileNotFoundError, NotADirectoryError), open(source, "rb") as file:
        time = os.fstat(file.fileno()).st_mtime_ns
        _create(copy, file.read(), 0o600)
        os.utime(copy, ns=(time, time))


def _create(path: str, content: bytes, mode: int) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(content)
