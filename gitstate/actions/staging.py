"""Which files belong in a commit or snapshot."""

from collections.abc import Container

from gitstate.git.worktree import Status, Worktree
from gitstate.model.caches import is_cache
from gitstate.model.redaction import is_credential_file


def stageable(
    worktree: Worktree, status: Status, private: Container[str] = ()
) -> tuple[list[str], list[str]]:
    """The paths to stage, and new ones to leave out: credentials, caches, nested repositories, `private`."""
    left_out = {
        path
        for path in (*status.added, *status.untracked)
        if path in private
        or path.endswith("/")
        or is_cache(path)
        or is_credential_file(path, _start(worktree, path))
    }
    paths = [path for path in dict.fromkeys((*status.changed, *status.untracked)) if path not in left_out]
    return paths, sorted(left_out)


def _start(worktree: Worktree, path: str) -> bytes:
    file = worktree.path / path
    if file.is_symlink() or not file.is_file():
        return b""
    with file.open("rb") as opened:
        return opened.read(16384)
