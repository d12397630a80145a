"""What every source of tasks provides."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from msgspec import Struct

from gitstate.model.task import Task
from gitstate.store.board import QueuedEntry


class Notice(Struct, frozen=True):
    """Something that a person should know about a source."""

    text: str
    fatal: bool = False
    """There may be work that could not be read."""


class Listing(NamedTuple):
    """A source as it stands now."""

    entries: Sequence[QueuedEntry]
    """Those that nobody has started, and for each started task the edits that the log still lacks."""
    finished: Sequence[Task]
    """Finished tasks that the source still lists."""
    notices: Sequence[Notice]


class TaskSource(Protocol):
    """A place where people write tasks. It owns those not yet started, and proposes edits to the rest."""

    def look(self) -> str:
        """Reads the source cheaply, and returns a version that changes whenever `listing` might."""

    def listing(self) -> Listing:
        """The source's entries as of the last look. It writes no ref and no object."""

    def earlier_texts(self, entry: Task) -> Sequence[str]:
        """For one of its entries that enters the log: the digests of older texts that other copies have."""

    def acknowledge(self, tasks: Sequence[Task]) -> None:
        """The log now has what the last listing said about these tasks."""
