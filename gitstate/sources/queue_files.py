"""The queue files, read over the log. Reading them writes no ref and no object."""

import hashlib
import threading
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from gitstate.files import read_if_present
from gitstate.git.process import Running, split_paths
from gitstate.store.board import QueuedEntry
from gitstate.store.index import mark
from gitstate.store.store import Store

if TYPE_CHECKING:
    from gitstate.sources.tasksmd.identity import Block

FILE_NAME = "TASKS.md"
LISTING = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", f":(top,glob)**/{FILE_NAME}")
ASIDE = (f":(top,glob,exclude)**/{FILE_NAME}",)
_MOST_READ = 32 * 2**20  # Well beyond what the parser accepts, so that it still refuses.
_MOST_SPELT = 50
_BACKEND_FILE = ".tasksmd.json"
# Other people's packages bring their own queues.
_FOREIGN_FOLDERS = {"node_modules", "vendor", "third_party", "site-packages", ".venv"}


class Notice(msgspec.Struct, frozen=True):
    text: str
    fatal: bool = False
    """There may be work that could not be read."""


def is_queue_file(path: str) -> bool:
    *folders, name = path.split("/")
    return name == FILE_NAME and _FOREIGN_FOLDERS.isdisjoint(folders)


class Queue:
    def __init__(self, store: Store, branch: str) -> None:
        self._store = store
        self._repository = store.repository
        self.branch = branch
        here = branch == self._repository.current_branch
        self.checkout: Path | None = (
            self._repository.checkout if here else self._repository.checkout_of(branch)
        )
        """Where the files are read from; when the branch is not checked out, they are read from its tip."""
        self._turn = threading.Lock()
        self.paths = [FILE_NAME]
        self.files: dict[str, bytes] = {}
        self._pinned: dict[str, bytes] | None = None

    def start_listing(self) -> Running:
        if self.checkout:
            git = self._repository.git_in(self.checkout)
            return git.start(*LISTING)
        return self._repository.git.start(
            "ls-tree", "-rz", "--name-only", "--full-tree", self._tip_or_empty_tree()
        )

    def read(self, listing: Running | None = None) -> None:
        """Without a new listing, only the files that are already known are read again."""
        with self._turn:
            self._read(listing)

    def _read(self, listing: Running | None) -> None:
        if listing:
            # The root file counts even when git ignores it.
            self.paths = sorted({FILE_NAME, *filter(is_queue_file, split_paths(listing.output()))})
            self.paths = self._without_second_names(self.paths)
        self.files = {path: data for path in self.paths if (data := self._content(path)) is not None}
        backend = self._content(_BACKEND_FILE) or b""
        digest = hashlib.sha1(backend, usedforsecurity=False)
        for path, data in self.files.items():
            digest.update(f"\0{path!r}\0{len(data)}\0".encode())
            digest.update(data)
        database = self._store.database
        if database.get("queue") != digest.hexdigest():
            with database.transaction():
                database.set("notices", msgspec.msgpack.encode(self._identify(backend)))
                database.set("queue", digest.hexdigest())

    def _without_second_names(self, paths: list[str]) -> list[str]:
        """A link to another queue file would double its tasks."""
        if len(paths) == 1 or not self.checkout:
            return paths
        files = {path: self.checkout / path for path in paths}
        links = {path: file.resolve() for path, file in files.items() if file.is_symlink()}
        real = {file.resolve() for path, file in files.items() if path not in links} if links else set()
        return [path for path in paths if links.get(path) not in real]

    def paths_with(self, changed: Iterable[str]) -> set[str]:
        """The queue files that there are, and any that a change adds."""
        return {*self.paths, *filter(is_queue_file, changed)}

    def pin(self) -> None:
        """Keeps reading the files as they are now, while sessions work in the checkout that they are in."""
        self._pinned = dict(self.files)

    def unpin(self) -> None:
        self._pinned = None

    def notices(self) -> list[Notice]:
        return msgspec.msgpack.decode(self._store.database.get("notices") or b"\x90", type=list[Notice])

    def _content(self, path: str) -> bytes | None:
        if self._pinned is not None and is_queue_file(path):
            return self._repository.read_file(f"refs/heads/{self.branch}", path) or self._pinned.get(path)
        if self.checkout:
            return read_if_present(self.checkout / path, _MOST_READ)
        return self._repository.read_file(f"refs/heads/{self.branch}", path)

    def _tip_or_empty_tree(self) -> str:
        return self._repository.tip(self.branch) or self._repository.git.text(
            "hash-object", "-ttree", "/dev/null"
        )

    def _identify(self, backend: bytes) -> list[Notice]:
        from gitstate.sources.tasksmd.identity import as_block, match

        blocks, positions, notices = self._blocks(backend)
        index = self._store.index
        marks = [mark(definition.source) for _, definition in blocks]
        finished = {mark(task.definition.source): task for task in index.finished_with_marks(marks)}
        started = {task.key: task for task in index.open_entries()}
        known = {key: as_block(task) for key, task in started.items()}
        matched = match(blocks, known, lambda source: mark(source) in finished)
        names = {number: (started[key].id, key) for number, key in matched.items()}
        done = [number for number, text in enumerate(marks) if text in finished and number not in matched]
        new = sorted(set(range(len(blocks))).difference(matched, done))
        names |= self._name({number: blocks[number] for number in new})
        entries = [
            QueuedEntry(key, id, positions[number], marks[number], blocks[number][1])
            for number, (id, key) in names.items()
        ]
        self._store.board.replace_entries(entries, [finished[marks[number]] for number in done])
        repeated = (id for id, count in Counter(entry.id for entry in entries).items() if count > 1)
        notices += [
            Notice(f"several tasks have the id {id}, so it cannot name one of them") for id in repeated
        ]
        return notices + self._misspelt_blockers(entries)

    def _misspelt_blockers(self, entries: Sequence[QueuedEntry]) -> list[Notice]:
        unknown = self._store.board.unknown_blockers(_MOST_SPELT)
        if not unknown:
            return []
        from gitstate.sources.tasksmd.misspellings import Speller

        speller = Speller(entry.id for entry in entries)
        return [
            Notice(
                f"{id} is blocked by {blocker}, which no task has, so it does not wait. Was {meant} meant?"
            )
            for id, blocker in unknown
            if (meant := speller.meant(blocker)) not in ("", id)
        ]

    def _blocks(self, backend: bytes) -> tuple[list["Block"], list[int], list[Notice]]:
        from gitstate.sources.tasksmd.entries import NO_TASKS
        from gitstate.sources.tasksmd.identity import read_blocks, source_of
        from gitstate.sources.tasksmd.parse import parse

        hold = _generated_by(backend)
        notices = [Notice(hold, fatal=True)] if hold else []
        blocks: list[Block] = []
        positions: list[int] = []
        undecided: set[str | None] = set()
        for path, data in self.files.items():
            if not path.isprintable():
                notices.append(Notice(f"{path!r} is skipped: its path is not printable text", fatal=True))
                continue
            file = parse(data)
            for problem in file.problems:
                # Text that is left once we have worked a file's tasks is its notes, not tasks that we
                # misread.
                is_drained = problem.message == NO_TASKS and self._store.index.has_finished_entry_in(path)
                notices.append(
                    Notice(f"{path}:{problem.line}: {problem.message}", problem.fatal and not is_drained)
                )
            undecided.update(entry.id for entry in file.entries if entry.status == "other")
            found = read_blocks(path, file, hold)
            blocks += [block for _, block in found]
            # Counted from the end, so that finishing the first entry moves no other.
            positions += range(-len(found), 0)
        for number, (id, definition) in enumerate(blocks if undecided else ()):
            if waits := undecided.intersection(definition.blocked_by):
                source = replace(
                    source_of(definition),
                    hold=f"waits for {min(map(str, waits))}, which is neither open nor done",
                )
                blocks[number] = id, replace(definition, source=source)
        return blocks, positions, notices

    def _name(self, blocks: Mapping[int, "Block"]) -> dict[int, tuple[str, str]]:
        """Gives each new block the first occurrence of its name that no task and no other block has."""
        from gitstate.sources.tasksmd.identity import candidate, source_of

        names: dict[int, tuple[str, str]] = {}
        occurrences: Counter[tuple[str | None, str, str]] = Counter()
        waiting = {
            number: (id, "", "") if id else (None, source_of(definition).path, definition.title)
            for number, (id, definition) in blocks.items()
        }
        while waiting:
            for number, name in waiting.items():
                occurrences[name] += 1
                names[number] = candidate(*name, occurrences[name])
            taken = self._store.index.known_keys([names[number][1] for number in waiting])
            waiting = {number: name for number, name in waiting.items() if names[number][1] in taken}
        return names


def _generated_by(backend_file: bytes) -> str:
    try:
        backend = msgspec.json.decode(backend_file, type=dict[str, object]).get("backend", "tasks-md")
    except msgspec.DecodeError:
        return ""
    return (
        ""
        if backend == "tasks-md"
        else f"{_BACKEND_FILE} says that {FILE_NAME} is generated by {backend}, so it is not worked"
    )
