"""A forge's issues, as a source of tasks. It reads what was last fetched, and never asks the forge."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from gitstate.files import read_if_present, stamp, write_atomically
from gitstate.model.names import issue_id
from gitstate.model.task import Task
from gitstate.sources.fetched_issues import Fetched
from gitstate.sources.source import Listing
from gitstate.store.store import Store


class IssueSource:
    """The source of tasks that lists fetched issues."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.path = store.folder / "issues"
        self.label: str | None = None
        """Set by a run, which must not take the issues that another run's label brought in."""
        self._unsaved: Fetched | None = None

    def fetched(self) -> Fetched:
        if self._unsaved is not None:
            return self._unsaved
        try:
            return msgspec.msgpack.decode(read_if_present(self.path) or b"\x80", type=Fetched)
        except msgspec.DecodeError:  # The next fetch replaces it.
            return Fetched()

    def keep(self, fetched: Fetched) -> None:
        """The caller holds the store's lock."""
        if self._unsaved is not None:
            self._unsaved = fetched
        elif fetched != self.fetched():
            write_atomically(self.path, msgspec.msgpack.encode(fetched))

    def stop_saving(self) -> None:
        """For a dry run: what is fetched from now on is forgotten with this process."""
        self._unsaved = self.fetched()

    @property
    def is_saving(self) -> bool:
        return self._unsaved is None

    def look(self) -> str:
        version = stamp(self.path) if self._unsaved is None else hash(repr(self._unsaved))
        return f"{version} {self.label!a}" if version else ""

    def listing(self) -> Listing:
        fetched = self.fetched()
        if not (fetched.issues or fetched.trouble):
            return Listing((), (), ())
        from gitstate.sources.issue_listing import list_issues  # Most repositories never need it.

        return list_issues(self._store, fetched, fetched.label if self.label is None else self.label)

    def ids(self) -> set[str]:
        """Those of the issues that are in the queue, started or not."""
        fetched = self.fetched()
        labels = "", fetched.label if self.label is None else self.label
        return {issue_id(x.number) for x in fetched.issues.values() if x.label in labels and not x.called_off}

    def earlier_texts(self, entry: Task) -> Sequence[str]:
        return ()

    def acknowledge(self, tasks: Sequence[Task]) -> None:
        """Nothing has to be remembered: once an edit is logged, what was fetched has an older basis."""

    def note_trouble(self, cause: str) -> None:
        with self._store.locked():
            self.keep(replace(self.fetched(), trouble=cause))

    def forget_label(self) -> None:
        """After a run that asked for no issues, none are listed as ready."""
        fetched = self.fetched()
        if fetched.label or fetched.trouble:
            with self._store.locked():
                self.keep(Fetched(issues=self.fetched().issues))
