"""Packing the objects of leases and snapshots that are finished with.

Left loose by the thousand, they would make older versions of git give up on `gc --auto`, and warn at
every commit.
"""

import time
from collections.abc import Iterable
from pathlib import Path

from gitstate.files import read_if_present
from gitstate.git.repository import Repository

_FEWEST_WORTH_A_PACK = 32
_KEPT_FOR = 14 * 86400
"""As long as git keeps any unreachable object. Afterwards its own `gc` drops the pack."""
_MARK = b"git grind: spent leases and snapshots\n"


class SpentObjects:
    """A list of the commits and trees that we no longer refer to. They are packed, never deleted."""

    def __init__(self, repository: Repository, folder: Path) -> None:
        self._repository = repository
        self._list = folder / "spent"

    def add(self, ids: Iterable[str]) -> None:
        if lines := "".join(f"{id}\n" for id in ids):
            with self._list.open("a") as file:
                file.write(lines)

    def pack(self) -> None:
        ids = [x for x in (read_if_present(self._list) or b"").decode().split() if self._repository.is_id(x)]
        if len(ids) < _FEWEST_WORTH_A_PACK:
            return
        self._list.unlink(missing_ok=True)
        git, folder = self._repository.git, self._repository.common_dir / "objects/pack"
        walk = (
            "rev-list",
            "--objects",
            "--ignore-missing",
            "--missing=allow-any",
            "--stdin",
            "--not",
            "--all",
        )
        objects = git.run(*walk, input="\n".join(ids).encode())
        if name := git.text(
            "pack-objects", "-q", "--incremental", "--non-empty", f"{folder}/pack", input=objects
        ):
            (folder / f"pack-{name}.keep").write_bytes(_MARK)
            git.run("prune-packed", "-q")
        for mark in folder.glob("*.keep"):
            if read_if_present(mark) == _MARK and time.time() - mark.stat().st_mtime > _KEPT_FOR:
                mark.unlink(missing_ok=True)
