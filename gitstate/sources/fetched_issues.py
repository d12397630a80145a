"""What a clone keeps of a forge's issues between two fetches."""

from msgspec import Struct


class FetchedIssue(Struct, frozen=True, omit_defaults=True):
    """One issue, as far as it may be acted on. It has no text that nobody has vouched for."""

    number: int
    key: str
    url: str
    label: str = ""
    """The label that puts it in the queue. Empty for one that a person named."""
    labelling: str = ""
    """The forge's id for the event that added the label."""
    title: str = ""
    """Empty when there is no text to go by, and `doubt` then says why."""
    body: str = ""
    tags: tuple[str, ...] = ()
    doubt: str = ""
    notice: str = ""
    open_blockers: tuple[int, ...] = ()
    called_off: str = ""
    """Names its closing, or its loss of the label, in the same way on every machine."""
    is_left_open: bool = False
    """Its task has landed, but a person has reopened it or reverted the work."""
    version: str = ""
    """Changes whenever the issue does, which saves asking for its history again."""
    basis: int | None = None
    """How many edits the log had for its task before the forge was asked. None if it had no such task."""


class Fetched(Struct, frozen=True, omit_defaults=True):
    """All that this clone knows of the forge's issues."""

    label: str = ""
    """The one that the last run or `sync` asked for."""
    issues: dict[int, FetchedIssue] = {}
    trouble: str = ""
    """Why the forge could not be asked, the last time that was tried."""
