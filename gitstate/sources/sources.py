"""All sources of tasks together, read over the log."""

from collections.abc import Mapping, Sequence

import msgspec

from gitstate.model.task import Task
from gitstate.model.values import SourceKind
from gitstate.sources.source import Notice, TaskSource
from gitstate.store.store import Store


class Sources:
    """Keeps the board in step with all the sources of tasks.

    Their entries are worked out again only when a source has changed.
    """

    def __init__(self, store: Store, sources: Mapping[SourceKind, TaskSource]) -> None:
        self._store = store
        self._sources = sources

    def read(self) -> None:
        database = self._store.database
        with self._store.locked():
            version = " ".join(source.look() for source in self._sources.values())
            if database.get("queue") == version:
                return
            with database.transaction():
                listings = [source.listing() for source in self._sources.values()]
                self._store.board.replace_entries(
                    [entry for listing in listings for entry in listing.entries],
                    [task for listing in listings for task in listing.finished],
                )
                notices = [notice for listing in listings for notice in listing.notices]
                database.set("notices", msgspec.msgpack.encode(notices))
                database.set("queue", version)

    def notices(self) -> list[Notice]:
        return msgspec.msgpack.decode(self._store.database.get("notices") or b"\x90", type=list[Notice])

    def earlier_texts(self, entry: Task) -> tuple[str, ...]:
        source = entry.definition.source
        return tuple(self._sources[source.kind].earlier_texts(entry)) if source else ()

    def acknowledge(self, tasks: Sequence[Task]) -> None:
        for kind, source in self._sources.items():
            source.acknowledge([x for x in tasks if x.definition.source and x.definition.source.kind == kind])
