"""The git directory that a slot's processes see. It borrows the user's objects, and nothing flows back."""

import hashlib
import os
import re
import shlex
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gitstate.files import delete, read_plain_file, stamp
from gitstate.git.repository import Repository
from gitstate.git.slot_config import SlotConfig

_KEPT = "modules"
"""Submodules' own git directories, which are costly to make again."""
_FOLDERS = ("objects", "objects/info", "refs", "info", "hooks")
_MOST_READ = 64 * 2**20


class Traces(NamedTuple):
    """What a session left in a git directory. It is read from the files, so nothing there is run."""

    head: str
    """Empty if HEAD names no commit, or the directory is wrecked."""
    index_file: Path | None
    """The session's index, if it changed that."""
    shelved: list[str]
    """The stash and the tips of the branches that it made."""
    committed_on: str
    """The commit that it began on, if it left that by nothing but commits and amends, which undo no file."""


class PrivateGitDir:
    """It is made anew before each use, so whatever a process did to it is gone by the next."""

    def __init__(self, repository: Repository, config: SlotConfig, folder: Path, worktree: Path) -> None:
        self.path = folder / "git"
        self._repository = repository
        self._config = config
        self._pointer = worktree / ".git"
        self._pointer_text = b"gitdir: " + bytes(self.path) + b"\n"
        self._index_stamp: tuple[int, ...] = ()
        self._tags: tuple[object, str, dict[str, str]] = None, "", {}

    def variables(self, *, is_setup: bool = False) -> dict[str, str]:
        name = "user-config-for-setup" if is_setup else "user-config"
        return {"GIT_CONFIG_GLOBAL": str(self.path / name), "GIT_CONFIG_NOSYSTEM": "1"}

    def rebuild(self, ours: Path, head: str, target: str, base: str, *, is_setup: bool = False) -> None:
        """It gets HEAD, the index of our own git directory `ours`, and the target's names at `base`."""
        self._clear()
        common = self._repository.common_dir
        refs = {f"refs/heads/{target}": base, f"refs/remotes/origin/{target}": base} | self._tags_below(base)
        files = {
            "HEAD": f"{head}\n".encode(),
            "config": self._config.local,
            "user-config": self._config.user,
            "packed-refs": os.fsencode("".join(f"{id} {name}\n" for name, id in refs.items())),
            "objects/info/alternates": _quoted(common / "objects") + b"\n",
            **({"user-config-for-setup": self._config.user_for_setup} if is_setup else {}),
            **self._hook_launchers(),
        }
        for name, content in files.items():
            _create(f"{self.path}/{name}", content, 0o700 if name.startswith("hooks/") else 0o600)
        copied = {"index": ours, "info/sparse-checkout": ours}
        for name, source in (
            copied | dict.fromkeys(("shallow", "info/exclude", "info/attributes"), common)
        ).items():
            if os.path.exists(f"{source}/{name}"):
                shutil.copy2(f"{source}/{name}", f"{self.path}/{name}")  # Git compares the index's own time.
        if (common / "git-crypt").is_dir():
            (self.path / "git-crypt").symlink_to(common / "git-crypt")
        self._index_stamp = stamp(self.path / "index")
        self.attach()

    def is_attached(self) -> bool:
        return read_plain_file(self._pointer, 8192) == self._pointer_text

    def attach(self) -> None:
        """Points the worktree at this directory, whatever has taken the pointer's place."""
        if not self.is_attached():
            delete(self._pointer)
            _create(str(self._pointer), self._pointer_text, 0o644)

    def traces(self) -> Traces:
        refs = self._loose_refs()
        head = self._read("HEAD").strip() if self.is_attached() else ""
        if head.startswith("ref: "):
            packed = dict(
                line.split(" ", 1)[::-1] for line in self._read("packed-refs").split("\n") if " " in line
            )
            head = (packed | refs).get(head.removeprefix("ref: "), "")
        index = self.path / "index"
        has_staged = stamp(index) != self._index_stamp and index.is_file()
        moves = re.findall(r"(?m)^(\w+) (\w+) [^\t]*\t(\w+)", self._read("logs/HEAD"))
        has_only_committed = all(how == "commit" or old == new for old, new, how in moves) and (
            [old for old, _, _ in moves[1:]] + [head] == [new for _, new, _ in moves]
        )
        return Traces(
            head if self._repository.is_id(head) else "",
            index if has_staged else None,
            [id for id in refs.values() if self._repository.is_id(id)],
            moves[0][0] if moves and has_only_committed else "",
        )

    def holds(self, id: str) -> bool:
        """Whether a process wrote this object here, as against borrowing it. A packed one is not seen."""
        return os.path.exists(f"{self.path}/objects/{id[:2]}/{id[2:]}")

    def hand_over_lfs_objects(self) -> None:
        """For commits that are imported whole. Files that we stage ourselves need none of this."""
        for source in (self.path / "lfs/objects").glob("??/??/*"):
            copy = self._repository.common_dir / source.relative_to(self.path)
            if source.is_file() and not copy.exists():
                with source.open("rb") as file:
                    is_whole = hashlib.file_digest(file, "sha256").hexdigest() == source.name
                if is_whole:
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(source, copy)

    def _clear(self) -> None:
        """The folder itself stays, since a sandbox may have it mounted."""
        self.path.mkdir(exist_ok=True)
        self.path.chmod(0o700)
        for name in os.listdir(self.path):
            if name != _KEPT:
                delete(self.path / name)
        for name in _FOLDERS:
            os.mkdir(f"{self.path}/{name}")

    def _hook_launchers(self) -> dict[str, bytes]:
        """Not `core.hooksPath`, which installers of hooks refuse or would write through."""
        folder = self._repository.common_dir / "hooks"
        names = [name for name in os.listdir(folder) if "." not in name] if folder.is_dir() else []
        return {
            f"hooks/{name}": os.fsencode(f'#!/bin/sh\nexec {shlex.quote(str(folder / name))} "$@"\n')
            for name in names
            if (folder / name).is_file() and os.access(folder / name, os.X_OK)
        }

    def _tags_below(self, base: str) -> dict[str, str]:
        """Builds take their version from them. Git is asked again only if the answer may differ."""
        repository, (known, known_base, tags) = self._repository, self._tags
        places = ("refs/tags", "packed-refs", "reftable/tables.list")
        now = [stamp(repository.common_dir / name) for name in places]
        if now != known:
            known_base = "" if repository.refs("--count=1", "refs/tags") else "no tags"
        if known_base not in (base, "no tags"):
            known_base, tags = base, repository.refs(f"--merged={base}", "refs/tags")
        self._tags = now, known_base, tags
        return tags if known_base == base else {}

    def _loose_refs(self) -> dict[str, str]:
        """The stash and the branches, newest first."""
        times = {}
        branches = (Path(top, name) for top, _, names in os.walk(self.path / "refs/heads") for name in names)
        for path in (self.path / "refs/stash", *branches):
            with suppress(OSError):
                times[str(path.relative_to(self.path))] = path.lstat().st_mtime_ns
        return {name: self._read(name).strip() for name in sorted(times, key=lambda name: -times[name])}

    def _read(self, name: str) -> str:
        return os.fsdecode(read_plain_file(self.path / name, _MOST_READ) or b"")


def _quoted(path: Path) -> bytes:
    """As git reads a path in a list of alternates, whatever is in its name."""
    return b'"%s"' % bytes(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")


def borrowing_from(git_dir: Path) -> dict[str, str]:
    """The variable that lets our own git read the objects of a private directory."""
    return {"GIT_ALTERNATE_OBJECT_DIRECTORIES": os.fsdecode(_quoted(git_dir / "objects"))}


def _create(path: str, content: bytes, mode: int) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(content)
