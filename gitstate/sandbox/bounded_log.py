"""Keeping a program's output on disk, within a bound."""

from typing import BinaryIO

LARGEST_LOG = 32 * 2**20
_KEPT_AT_EACH_END = LARGEST_LOG // 4
_LONGEST_LINE_KEPT_WHOLE = 2**20


class BoundedLog:
    """A file of output that loses its middle whenever it would outgrow `LARGEST_LOG`.

    The newest output is always at its end, for those who follow it and in case we are killed.
    """

    def __init__(self, file: BinaryIO) -> None:
        """The file is empty, and open for both reading and writing."""
        self._file = file
        self._written = 0
        self._head = 0
        """The length of the start that stays, once anything has been left out."""

    def write(self, chunk: bytes) -> None:
        if self._file.tell() + len(chunk) > LARGEST_LOG:
            self._drop_middle()
        self._file.write(chunk)
        self._file.flush()
        self._written += len(chunk)

    def _drop_middle(self) -> None:
        file = self._file
        file.seek(file.tell() - _KEPT_AT_EACH_END)
        file.readline(_LONGEST_LINE_KEPT_WHOLE)
        tail = file.read()
        if not self._head:
            file.seek(_KEPT_AT_EACH_END)
            file.readline(_LONGEST_LINE_KEPT_WHOLE)
            self._head = file.tell()
        file.seek(self._head)
        file.truncate()
        file.write(f"\n[{self._written - self._head - len(tail):,} bytes of output are left out]\n".encode())
        file.write(tail)
