"""Files that are stored in another form than today's attributes would give them.

Such as one with CRLF from before `text` was set, or one from before its kind went to Git LFS. Git calls
it modified whenever it looks at it, though nobody has touched it.
"""

import hashlib
import os
import stat
from collections.abc import Mapping
from pathlib import Path

from gitstate.files import read_plain_file
from gitstate.git.process import Git, split_paths

_FOR_LENGTH = {40: "sha1", 64: "sha256"}
_START = 4096
_MOST_ASKED = 1000


def unconverted(git: Git, modified: Mapping[str, str]) -> list[str]:
    """Those of the files that are still as a checkout wrote them. Each comes with its blob in the index."""
    same = [path for path, blob in modified.items() if _is_as_stored(git.folder / path, blob)]
    # Under `eol=crlf`, a checkout evens out mixed line ends.
    rest = sorted(modified.keys() - same)
    with_crlf = [path for path in rest if b"\r\n" in (read_plain_file(git.folder / path, _START) or b"")]
    if with_crlf:
        listing = git.run("--literal-pathspecs", "ls-files", "--eol", "-z", "--", *with_crlf[:_MOST_ASKED])
        for facts, _, path in (entry.partition("\t") for entry in split_paths(listing)):
            if facts.startswith("i/mixed") and path in modified:
                written = git.run("cat-file", "--filters", f"--path={path}", modified[path])
                if read_plain_file(git.folder / path, len(written) + 1) == written:
                    same.append(path)
    return same


def _is_as_stored(file: Path, blob: str) -> bool:
    """Whether a plain file has exactly the bytes of this blob."""
    try:
        with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as opened:
            facts = os.fstat(opened.fileno())
            if not stat.S_ISREG(facts.st_mode):
                return False
            start = hashlib.new(_FOR_LENGTH[len(blob)], b"blob %d\0" % facts.st_size, usedforsecurity=False)
            return hashlib.file_digest(opened, lambda: start).hexdigest() == blob
    except OSError:
        return False
