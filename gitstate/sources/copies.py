"""The copies of a queue that a clone can see, and what git knows of their past."""

from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache

from msgspec.structs import replace

from gitstate.git.repository import Repository
from gitstate.model.task import Task
from gitstate.sources.source import Notice
from gitstate.sources.tasksmd.entries import NO_TASKS
from gitstate.sources.tasksmd.identity import Block, as_block, match, read_blocks, source_of
from gitstate.sources.tasksmd.parse import parse

_VERSIONS_SEARCHED = 100


class Copy:
    """The queue files as one place has them: the working copy, the branch, or the remote's branch."""

    def __init__(
        self, name: str, files: Mapping[str, bytes], head: str, stash: str = "", hold: str = ""
    ) -> None:
        self.name = name
        self.files = files
        self.head = head
        self.stash = stash
        self._hold = hold
        self.positions: list[int] = []
        """Each block's place, counted from the end so that finishing the first entry moves no other."""

    @cached_property
    def blocks(self) -> list[Block]:
        blocks: list[Block] = []
        undecided: set[str | None] = set()
        for path, data in self.files.items():
            if path.isprintable():
                found, others = _read(path, data, self._hold)
                undecided |= others
                blocks += found
                self.positions += range(-len(found), 0)
        for number, (id, definition) in enumerate(blocks if undecided else ()):
            if waits := undecided.intersection(definition.blocked_by):
                hold = f"waits for {min(map(str, waits))}, which is neither open nor done"
                blocks[number] = id, replace(definition, source=replace(source_of(definition), hold=hold))
        return blocks

    def problems(self) -> Iterator[tuple[str, Notice, bool]]:
        """The faults in this copy: each with its file, and whether it is only that it has no entries."""
        for path, data in self.files.items():
            if not path.isprintable():
                yield path, Notice(f"{path!r} is skipped: its path is not printable text", fatal=True), False
                continue
            for problem in parse(data).problems:
                notice = Notice(f"{path}:{problem.line}: {problem.message}", problem.fatal)
                yield path, notice, problem.message == NO_TASKS

    def find(self, task: Task) -> Block | None:
        """The task's entry in this copy."""
        source = source_of(task.definition)
        texts = {source.digest, *task.texts}
        for block in self.blocks:
            if (found := source_of(block[1])).digest in texts and found.path == source.path:
                return block
        return next((self.blocks[number] for number in match(self.blocks, {task.key: as_block(task)})), None)


@lru_cache(maxsize=2)  # A run looks at the same file again for every task that it claims.
def _read(path: str, data: bytes, hold: str) -> tuple[list[Block], set[str | None]]:
    """A file's open blocks, and the ids of its entries that are neither open nor done."""
    file = parse(data)
    undecided = {entry.id for entry in file.entries if entry.status == "other"}
    return [block for _, block in read_blocks(path, file, hold)], undecided


def at_commit(repository: Repository, name: str, commit: str, paths: list[str]) -> Copy:
    files = {path: data for path in paths if (data := repository.read_file(commit, path)) is not None}
    return Copy(name, files, commit)


def past_versions(
    repository: Repository, task: Task, tip: str, since: str = ""
) -> Iterator[tuple[str, Block | None]]:
    """The task's entry in each commit that changed its file, newest first, with that commit."""
    path = source_of(task.definition).path
    span = (tip, *([f"^{since}"] if since else []), "--", f":(top,literal){path}")
    listing = tip and repository.git.attempt("rev-list", f"--max-count={_VERSIONS_SEARCHED}", *span)
    for commit in (listing or "").split():
        yield commit, at_commit(repository, "", commit, [path]).find(task)
