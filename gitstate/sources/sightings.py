"""What this clone last saw of each started entry. Without it, an edit looks like an old copy."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from gitstate.files import read_if_present
from gitstate.model.entry_edits import Sighting

Seen = dict[str, dict[str, Sighting]]
"""By a task's key, then by the copy's name."""

decode_sightings = msgspec.msgpack.Decoder(dict[str, Sighting]).decode


class SightingsFile:
    """The file that records how one branch's started entries last read. The caller holds the store's lock."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._data = b""

    def read(self) -> Seen:
        self._data = read_if_present(self._path) or b""
        try:
            return msgspec.msgpack.decode(self._data, type=Seen)
        except msgspec.DecodeError:  # The rules for a first look then apply.
            return {}

    def write(self, seen: Seen) -> None:
        data = msgspec.msgpack.encode(seen) if seen else b""
        if data == self._data:
            return
        with suppress(OSError):  # A repository that we may not write is still read.
            self._path.parent.mkdir(exist_ok=True)
            if not data:
                self._path.unlink()
                return
            draft = self._path.with_suffix(".new")
            draft.write_bytes(data)
            os.replace(draft, self._path)
            self._data = data
