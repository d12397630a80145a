"""Which specs' task lists are part of a branch's queue."""

import os
from collections.abc import Sequence
from pathlib import Path

from gitstate.files import read_if_present, write_atomically


class ChosenSpecs:
    """The files that `--queue` names, else those that a setting and this clone's latest such run named."""

    def __init__(self, record: Path, named: Sequence[str], *, is_for_this_command: bool) -> None:
        self._record = record
        self.named = named
        self.is_for_this_command = is_for_this_command

    def paths(self) -> set[str]:
        return {*self.named, *(() if self.is_for_this_command else self._recorded())}

    def remember(self, *, keep_others: bool) -> None:
        """From now on, commands without the flag see the same queue."""
        if self.is_for_this_command:
            paths = {*self.named, *(self._recorded() if keep_others else ())}
            write_atomically(self._record, os.fsencode("\0".join(sorted(paths))))
            self.is_for_this_command = False

    def _recorded(self) -> list[str]:
        return list(filter(None, os.fsdecode(read_if_present(self._record) or b"").split("\0")))
