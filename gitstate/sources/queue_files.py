"""The queue files of one branch, as a source of tasks."""

import hashlib
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from gitstate.files import read_if_present
from gitstate.git.process import Running, split_paths
from gitstate.model.task import Task
from gitstate.sources.chosen_specs import ChosenSpecs
from gitstate.sources.source import Listing, Notice
from gitstate.store.board import is_spec
from gitstate.store.store import Store

if TYPE_CHECKING:
    from gitstate.sources.copies import Copy
    from gitstate.sources.queue_reading import QueueReading
    from gitstate.sources.sightings import Seen, SightingsFile

FILE_NAME = "TASKS.md"
LISTING = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", f":(top,glob)**/{FILE_NAME}")
_MOST_READ = 32 * 2**20  # Well beyond what the parser accepts, so that it still refuses.
_BACKEND_FILE = ".tasksmd.json"
# Other people's packages bring their own queues.
_FOREIGN_FOLDERS = {"node_modules", "vendor", "third_party", "site-packages", ".venv"}
_GIT_PATIENCE = 1.0


class RemoteCopy(NamedTuple):
    """The remote's branch, where that counts as a copy of the queue."""

    ref: str
    adds_entries: bool
    """Whether work starts from it, so that its new entries are in the queue before they are pulled."""


def is_queue_file(path: str) -> bool:
    """Whether a file is part of the queue by its name alone. `QueueFiles.includes` knows the specs too."""
    *folders, name = path.split("/")
    return name == FILE_NAME and _FOREIGN_FOLDERS.isdisjoint(folders)


class QueueFiles:
    """The source of tasks that reads one branch's TASKS.md files, and the task lists of its chosen specs.

    They are read from the working copy that has the branch checked out, else from the branch.
    """

    def __init__(
        self,
        store: Store,
        branch: str,
        target: str,
        remote: RemoteCopy | None,
        named: Sequence[str] = (),
        *,
        is_flag: bool = False,
        other_ids: Callable[[], Collection[str]] = tuple,
    ) -> None:
        """`target` differs from `branch` only while it is yet to be made from that.

        `named` are the files that the setting `queue` adds. `other_ids` gives those of other sources' tasks.
        """
        self._other_ids = other_ids
        self._store = store
        self._repository = repository = store.repository
        self.branch = branch
        self._target = target
        self._remote = remote
        is_here = branch == repository.current_branch
        self.checkout: Path | None = repository.checkout if is_here else repository.checkout_of(branch)
        self.paths = [FILE_NAME]
        self.files: dict[str, bytes] = {}
        self.specs = ChosenSpecs(self._record("specs"), named, is_for_this_command=is_flag)
        self._listed = [FILE_NAME]
        self._followed_only: set[str] = set()
        self._digested: tuple[dict[str, bytes], str] = {}, ""
        self._listing: Running | None = None
        self._has_listed = False
        self._pinned: dict[str, bytes] | None = None
        self._head = self._stash = self._remote_head = self._hold = ""

    def start_listing(self) -> Running:
        if self.checkout:
            return self._repository.git_in(self.checkout).start(*LISTING)
        tree = self._repository.tip(self.branch) or self._repository.git.text(
            "hash-object", "-ttree", "/dev/null"
        )
        return self._repository.git.start("ls-tree", "-rz", "--name-only", "--full-tree", tree)

    def list_again(self) -> None:
        """Starts looking for queue files. Without this, a look reads only those that are known."""
        with self._store.locked():
            self._listing = self._listing or self.start_listing()

    def look(self) -> str:
        self._read_files()
        repository, backend = self._repository, self._content(_BACKEND_FILE) or b""
        self._hold = _generated_by(backend)
        self._remote_head = repository.resolve(self._remote.ref) if self._remote else ""
        contents = {**self.files, _BACKEND_FILE: backend}
        if contents != self._digested[0]:
            self._digested = contents, _digest(contents)
        position = ""
        if self._remote_head or self._store.index.has_open_entries() or self._sightings_path.exists():
            self._note_position()
            position = (
                f"{self._head} {self._stash} {self._remote_head} {self._remote and self._remote.adds_entries}"
            )
        scope = f"{self.branch!a} {bool(self.checkout)} {sorted(self._followed_only)!a}"
        return f"{self._digested[1]} {scope} {position}"

    def listing(self) -> Listing:
        from gitstate.sources.copies import at_commit

        file = self._sightings_file()
        reading, copies = self._reading(file.read())
        fork = None
        if copies[1:] and not self._repository.is_ancestor(self._remote_head, self._head):
            fork = at_commit(
                self._repository, "", self._repository.merge_base(self._head, self._remote_head), self.paths
            )
        listing, seen = reading.listing(
            fork if fork and fork.files != copies[1].files else None,
            adds_remote_entries=bool(self._remote and self._remote.adds_entries),
            followed_only=self._followed_only,
        )
        file.write(seen)
        generated = [Notice(self._hold, fatal=True)] if self._hold else []
        return listing._replace(notices=[*generated, *listing.notices])

    def earlier_texts(self, entry: Task) -> Sequence[str]:
        from gitstate.sources.copies import at_commit

        repository, source = self._repository, entry.definition.source
        if not source:
            return ()
        self._note_position()
        commits = [self._head]
        if self._remote_head:
            commits = [repository.merge_base(self._head, self._remote_head), self._remote_head, self._head]
        copies = (at_commit(repository, "", commit, [source.path]) for commit in dict.fromkeys(commits))
        others = (copy for copy in copies if copy.files.get(source.path) != self.files.get(source.path))
        blocks = [copy.find(entry) for copy in (*others, *(self._copies()[:1] if self._remote_head else ()))]
        digests = (block[1].source.digest for block in blocks if block and block[1].source)
        return [digest for digest in dict.fromkeys(digests) if digest != source.digest]

    def acknowledge(self, tasks: Sequence[Task]) -> None:
        from gitstate.sources.queue_reading import remembered
        from gitstate.sources.sightings import decode_sightings

        file = self._sightings_file()
        seen = file.read()
        self._note_position()
        for task in tasks:
            if task.definition.source:
                data = self._store.board.sightings(task.key)
                now = decode_sightings(data) if data else self._reading(seen)[0].sightings_of(task)
                seen[task.key] = remembered(seen.get(task.key, {}), now)
        file.write(seen)

    def paths_with(self, changed: Iterable[str]) -> set[str]:
        """The queue files that there are, and any that a change adds."""
        return {*self.paths, *filter(is_queue_file, changed)}

    def includes(self, path: str, task: Task | None = None) -> bool:
        """Whether it is a queue file. The one that a finished task came from may be so no longer."""
        source = task and task.definition.source
        return is_queue_file(path) or path in self.paths or bool(source and source.path == path)

    def aside(self) -> tuple[str, ...]:
        """Pathspecs that leave the queue files out of a task's change."""
        specs = (f":(top,literal,exclude){path}" for path in filter(is_spec, self.paths))
        return f":(top,glob,exclude)**/{FILE_NAME}", *specs

    def pin(self) -> None:
        """Keeps reading the files as they are now, while sessions work in the checkout that they are in."""
        self._pinned = dict(self.files)

    def unpin(self) -> None:
        self._pinned = None

    def _read_files(self) -> None:
        """The user may switch branches at any moment, even between two of these reads."""
        repository = self._repository
        while True:
            listing, self._listing = self._listing, None
            if listing or not self._has_listed:
                listed = split_paths((listing or self.start_listing()).output())
                # The root file counts even when git ignores it.
                self._listed = self._without_second_names(sorted({FILE_NAME, *filter(is_queue_file, listed)}))
                self._has_listed = True
            chosen = self.specs.paths()
            self._followed_only = self._store.board.specs_under_way((self.branch, self._target)) - chosen
            self.paths = sorted({*self._listed, *chosen, *self._followed_only})
            self._wait_for_git()
            self.files = {path: data for path in self.paths if (data := self._content(path)) is not None}
            checkout = self.checkout if self._pinned is not None else repository.checkout_of(self.branch)
            if checkout == self.checkout or not (checkout or repository.tip(self.branch)):
                return
            self.checkout, self._has_listed = checkout, False

    def _wait_for_git(self) -> None:
        """While git checks out, pulls or stashes, the files are ahead of HEAD, and would read as edited."""
        lock = self._repository.git_dir / "index.lock"
        while self.checkout == self._repository.checkout and 0 <= _age(lock) < _GIT_PATIENCE:
            time.sleep(0.005)

    def _note_position(self) -> None:
        repository, before = self._repository, self._stash
        self._head, self._stash = repository.tip(self.branch), ""
        if self.checkout and (stash := repository.stash()):
            # `git stash` moves its ref first, and the files afterwards.
            edited = (x for x, data in self.files.items() if data != repository.read_file(self._head, x))
            is_under_way = any(self.files[path] == repository.read_file(stash, path) for path in edited)
            self._stash = f"{stash} under way" if is_under_way and stash != before else stash

    def _copies(self) -> list["Copy"]:
        from gitstate.model.entry_edits import REMOTE
        from gitstate.sources.copies import Copy, at_commit
        from gitstate.sources.past_ids import PastIds
        from gitstate.sources.started_entries import BRANCH, CHECKOUT

        past = PastIds(self._store, (self._head, self._remote_head), self.paths, self._other_ids())
        name = CHECKOUT if self.checkout else BRANCH
        own = Copy(name, self.files, self._head, self._stash, self._hold, past)
        if not self._remote_head:
            return [own]
        remote = at_commit(self._repository, REMOTE, self._remote_head, self.paths, past)
        if remote.files == own.files:
            remote.blocks = own.blocks
        return [own, remote]

    def _reading(self, seen: "Seen") -> tuple["QueueReading", list["Copy"]]:
        from gitstate.sources.queue_reading import (
            QueueReading,  # A read of an unchanged queue needs no parser.
        )

        self._note_position()
        copies = self._copies()
        return QueueReading(self._store, (self.branch, self._target), copies, seen), copies

    @cached_property
    def _sightings_path(self) -> Path:
        return self._record("entries")

    def _record(self, kind: str) -> Path:
        """The file in which this clone keeps something about the branch's queue."""
        name = hashlib.sha1(self.branch.encode(errors="surrogateescape"), usedforsecurity=False).hexdigest()
        return self._store.folder / kind / name[:16]

    def _sightings_file(self) -> "SightingsFile":
        from gitstate.sources.sightings import SightingsFile

        return SightingsFile(self._sightings_path)

    def _without_second_names(self, paths: list[str]) -> list[str]:
        """A link to another queue file would double its tasks."""
        if len(paths) == 1 or not self.checkout:
            return paths
        files = {path: self.checkout / path for path in paths}
        links = {path: file.resolve() for path, file in files.items() if file.is_symlink()}
        real = {file.resolve() for path, file in files.items() if path not in links} if links else set()
        return [path for path in paths if links.get(path) not in real]

    def _content(self, path: str) -> bytes | None:
        if self._pinned is not None and self.includes(path):
            return self._repository.read_file(f"refs/heads/{self.branch}", path) or self._pinned.get(path)
        if self.checkout:
            return read_if_present(self.checkout / path, _MOST_READ)
        return self._repository.read_file(f"refs/heads/{self.branch}", path)


def _digest(files: dict[str, bytes]) -> str:
    digest = hashlib.sha1(usedforsecurity=False)
    for path, data in files.items():
        digest.update(f"\0{path!r}\0{len(data)}\0".encode())
        digest.update(data)
    return digest.hexdigest()


def _age(path: Path) -> float:
    try:
        return time.time() - path.stat().st_mtime
    except OSError:
        return -1


def _generated_by(backend_file: bytes) -> str:
    try:
        backend = msgspec.json.decode(backend_file, type=dict[str, object]).get("backend", "tasks-md")
    except msgspec.DecodeError:
        return ""
    if backend == "tasks-md":
        return ""
    return f"{_BACKEND_FILE} says that {FILE_NAME} is generated by {backend}, so it is not worked"
