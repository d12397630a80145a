"""Files that are stored in another form than today's attributes would give them.

Such as one with CRLF from before `text` was set, or one from before its kind went to Git LFS. Git calls
it modified whenever it looks at it, though nobody has touched it.
"""

import hashlib
import os
import stat
from pathlib import Path

_FOR_LENGTH = {40: "sha1", 64: "sha256"}


def is_as_stored(file: Path, blob: str) -> bool:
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
