"""The sizes of objects, so that a huge file is never read into memory."""

from gitstate.git.batch import _Batch


class ObjectSizes(_Batch):
    """A long-lived git process that tells an object's size."""

    arguments = ("cat-file", "--batch-check=%(objectsize)")

    def of(self, id: str) -> int:
        """The size of an object in bytes, or zero if it is missing."""
        with self._lock:
            answer = self._send(f"{id}\n".encode()).readline().strip()
            if not answer:
                raise self._failure()
        return int(answer) if answer.isdigit() else 0
