"""Files that git-crypt keeps encrypted, which must not be stored in the clear."""

import base64
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from gitstate.files import read_plain_file
from gitstate.git.process import Git, split_paths
from gitstate.git.repository import Repository
from gitstate.model.values import ScreenFinding
from gitstate.screen.findings import finding

ENCRYPTED = b"\0GITCRYPT\0"
_LONGEST_KEY, _SHORTEST_LINE = 4096, 16
_FAULT = (
    "is one of git-crypt's files, and would be stored in the clear. Leave its line in .gitattributes. "
    "If the repository is locked, the file cannot be changed until a person runs: git-crypt unlock"
)


def encryption_findings(
    repository: Repository, trees: Sequence[str], in_the_clear: Sequence[tuple[str, str]]
) -> Iterator[ScreenFinding]:
    """Judges paths, each with its blob, by the attributes of all these trees."""
    paths = sorted({path for path, _ in in_the_clear})
    rules = {str(folder / ".gitattributes") for path in paths for folder in PurePosixPath(path).parents}
    covered: set[str] = set()
    for tree in trees:
        if any(b"git-crypt" in (repository.read_file(tree, name) or b"") for name in rules):
            with tempfile.TemporaryDirectory() as folder:
                git = repository.git.with_environ(GIT_INDEX_FILE=f"{folder}/index")
                git.run("read-tree", tree)
                covered.update(_covered(git, "".join(f"{path}\0" for path in paths), "--cached"))
    yield from (finding(path, _FAULT, "in the clear", blob) for path, blob in in_the_clear if path in covered)


def decrypted_files(repository: Repository, checkout: Path) -> list[str]:
    """The files that git-crypt has decrypted in the user's checkout."""
    if not any(repository.common_dir.glob("git-crypt/keys/*")):
        return []
    git = repository.git_in(checkout)
    return _covered(git, git.text("ls-files", "-z"))


def keys_as_text(repository: Repository) -> Iterator[bytes]:
    """The lines that `base64` prints for each unlocked key, so that they can be redacted."""
    for key in repository.common_dir.glob("git-crypt/keys/*"):
        lines = base64.encodebytes(read_plain_file(key, _LONGEST_KEY) or b"").split()
        yield from (line for line in lines if len(line) >= _SHORTEST_LINE)


def _covered(git: Git, listing: str, *flags: str) -> list[str]:
    fields = split_paths(git.run("check-attr", *flags, "-z", "--stdin", "filter", input=os.fsencode(listing)))
    return [
        path for path, name in zip(fields[::3], fields[2::3], strict=True) if name.startswith("git-crypt")
    ]
