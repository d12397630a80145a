"""Local files: where they go, and writing them whole or not at all."""

import os
import re
import stat
import sys
from contextlib import suppress
from pathlib import Path


def state_folder() -> Path:
    """Where keys, worktrees and transcripts are kept.

    On macOS too it is where Linux has it, since many builds fail under "Application Support" for its space.
    """
    from platformdirs import unix, user_state_path

    folder, earlier = unix.Unix("git-grind").user_state_path, user_state_path("git-grind")
    if folder.exists() or not earlier.is_dir():
        return folder
    if not (earlier.is_symlink() or any(earlier.glob("repos/*/slots/*/busy"))):  # Never under a run's feet.
        with suppress(OSError):  # Another process was first, or the two are on different disks.
            folder.parent.mkdir(parents=True, exist_ok=True)
            earlier.rename(folder)
            earlier.symlink_to(folder)  # Git, virtualenvs and the log still name it.
    return folder if folder.exists() else earlier


def read_if_present(path: Path, most: int = sys.maxsize) -> bytes | None:
    try:
        with path.open("rb") as file:
            return file.read(-1 if os.fstat(file.fileno()).st_size <= most else most)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


def read_plain_file(path: str | Path, most: int) -> bytes | None:
    """The start of a file that a confined process may have replaced. None for a link, a pipe or no file."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            facts = os.fstat(file.fileno())
            return file.read(min(most, facts.st_size)) if stat.S_ISREG(facts.st_mode) else None
    except OSError:
        return None


def is_reached_by_link(top: Path, name: str) -> bool:
    """Whether a folder between `top` and this path is a link, which could lead anywhere."""
    return any((top / folder).is_symlink() for folder in Path(name).parents[:-1])


def delete(path: Path) -> None:
    """Removes a file, a link or a whole folder, if it is there. It follows no link."""
    if path.is_symlink() or not path.is_dir():
        with suppress(FileNotFoundError, NotADirectoryError):  # A file may have replaced its folder.
            path.unlink()
        return
    import shutil

    try:
        shutil.rmtree(path)
    except PermissionError:  # Some package managers make their folders read-only.
        path.chmod(0o700)
        for top, folders, _ in os.walk(path):
            for folder in (Path(top, name) for name in folders):
                if not folder.is_symlink():
                    folder.chmod(0o700)
        shutil.rmtree(path)


def write_atomically(path: Path, data: bytes, *, mode: int = 0o600, keep_existing: bool = False) -> None:
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            os.fchmod(file.fileno(), mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        (os.link if keep_existing else os.replace)(draft, path)
    except FileExistsError:
        pass
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(path: Path) -> None:
    """Removes the drafts that a killed `write_atomically` left. No write may be under way."""
    for name in os.listdir(path.parent):
        if re.fullmatch(rf"\.{re.escape(path.name)}\.[0-9a-f]{{8}}", name):
            (path.parent / name).unlink()


def stamp(path: str | Path) -> tuple[int, ...]:
    """Changes whenever the file does."""
    try:
        facts = os.stat(path)
    except OSError:
        return ()
    return facts.st_ino, facts.st_ctime_ns, facts.st_size
