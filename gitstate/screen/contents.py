"""Reading files for credentials and conflict markers, in pieces, whatever their size."""

import codecs
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import IO, NamedTuple

from gitstate.git.repository import Repository
from gitstate.git.sizes import ObjectSizes
from gitstate.screen.encryption import ENCRYPTED
from gitstate.screen.shapes import shapes_in

_PIECE = 8 * 2**20
_OVERLAP = 2**16
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\n")
_MARKER = re.compile(rb"\n((?:<{7}|>{7}) [^\r\n]{0,200})")


class Contents(NamedTuple):
    """What the screen found in one file or commit message."""

    secrets: dict[bytes, str]
    """Each with what it is."""
    markers: tuple[bytes, ...]
    """The lines that open and close conflicts."""
    is_in_the_clear: bool
    """Whether it has any content that git-crypt has not encrypted."""


def scan(pieces: Iterable[bytes], known: Mapping[bytes, str]) -> Contents:
    secrets: dict[bytes, str] = {}
    markers: list[bytes] = []
    end, start = b"\n", b""
    for piece in pieces:
        start = start or piece[: len(ENCRYPTED)]
        if piece.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            piece += b"\n" + piece.decode("utf-16", errors="ignore").encode()
        data = end + piece
        secrets.update((secret, what) for what, secret in shapes_in(data))
        secrets.update((value, what) for value, what in known.items() if value in data)
        if b"\0" not in piece[:8000]:  # Git's own test for text. It writes markers in nothing else.
            markers += _MARKER.findall(data, len(end) - 1)
        end = data[-_OVERLAP:]
    return Contents(secrets, tuple(markers), start not in (b"", ENCRYPTED))


def pieces_of(repository: Repository, sizes: ObjectSizes, blob: str) -> Iterator[bytes]:
    """A blob's content, in pieces.

    For a file in LFS, they include what the pointer stands for, since a push uploads that.
    """
    if sizes.of(blob) > _PIECE:
        with repository.git.start("cat-file", "blob", blob).process as process:
            assert process.stdout
            yield from _read(process.stdout)
        return
    found = repository.objects.read(blob)
    data = found.data if found else b""
    yield data
    if pointer := _LFS_POINTER.match(data):
        id, storage = pointer[1].decode(), repository.config.get("lfs.storage", "lfs")
        path = repository.common_dir / storage / "objects" / id[:2] / id[2:4] / id
        if path.is_file():
            with path.open("rb") as file:
                yield from _read(file)


def _read(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, _PIECE), b"")
