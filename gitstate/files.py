"""Local files: where they go, and writing them whole or not at all."""

import os
import re
import sys
from pathlib import Path


def state_folder() -> Path:
    from platformdirs import user_state_path

    return user_state_path("git-grind")


def read_if_present(path: Path, most: int = sys.maxsize) -> bytes | None:
    try:
        with path.open("rb") as file:
            return file.read(-1 if os.fstat(file.fileno()).st_size <= most else most)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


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
    """Those that a killed `write_atomically` left. The caller knows that none is being written."""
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
