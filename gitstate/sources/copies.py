"""The copies of a queue that a clone can see, and what git knows of their past."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from msgspec.structs import replace

from gitstate.git.repository import Repository
from gitstate.model.task import Task
from gitstate.sources.formats import read_queue
from gitstate.sources.past_ids import PastIds
from gitstate.sources.source import Notice
from gitstate.sources.tasksmd.entries import NO_TASKS, Entry
from gitstate.sources.tasksmd.identity import Block, as_block, candidate, match, open_blocks, source_of

_VERSIONS_SEARCHED = 100
MOST_SPELT = 50
"""How many unknown blockers are checked for slips, since each costs hundreds of look-ups."""


class Copy:
    """The queue files as one place has them: the working copy, the branch, or the remote's branch."""

    def __init__(
        self,
        name: str,
        files: Mapping[str, bytes],
        head: str,
        stash: str = "",
        hold: str = "",
        past: PastIds | None = None,
    ) -> None:
        self.name = name
        self.files = files
        self.head = head
        self.stash = stash
        self._hold = hold
        self._past = past
        self.positions: list[int] = []
        """Each block's place, counted from the end so that finishing the first entry moves no other."""
        self.doubtful: set[str] = set()
        """The blockers that no entry has now, where history cannot tell whether one ever had."""
        self.never_used: set[str] = set()
        """The blockers that no task ever had, by the history or because they are misspelt."""

    @cached_property
    def blocks(self) -> list[Block]:
        blocks: list[Block] = []
        files = {path: read_queue(path, data) for path, data in self.files.items() if path.isprintable()}
        for path, file in files.items():
            found = open_blocks(path, file, self._hold)
            blocks += found
            self.positions += range(-len(found), 0)
        if waiting := [number for number, block in enumerate(blocks) if block[1].blocked_by]:
            self._hold_for_blockers(blocks, waiting, [x for file in files.values() for x in file.entries])
        return blocks

    def _hold_for_blockers(self, blocks: list[Block], waiting: list[int], entries: list[Entry]) -> None:
        """Holds the blocks that wait for something which will never be done."""
        undecided = {entry.id for entry in entries if entry.status == "other"}
        absent = {id for number in waiting for id in blocks[number][1].blocked_by}
        absent -= {entry.id for entry in entries}
        if absent and self._past:
            absent.difference_update(self._past.elsewhere)
            unnamed = (definition for id, definition in blocks if not id)
            absent -= {candidate(None, source_of(x).path, x.title, 1)[0] for x in unnamed}
        never = self._past.never_used(absent) if absent and self._past else set[str]()
        unknown = absent if never is None else never
        misspelt = self._misspelt(unknown, entries)
        for number in waiting if undecided or unknown else ():
            id, definition = blocks[number]
            source = source_of(definition)
            if waits := undecided.intersection(definition.blocked_by):
                hold = f"waits for {min(map(str, waits))}, which is neither open nor done"
            elif not (missing := [x for x in definition.blocked_by if x in unknown]):
                continue
            elif never and self._past and self._past.is_committed(source.path):
                self.never_used.update(missing)
                hold = source.hold or f"blocked by {missing[0]}, which no task ever had; correct or remove it"
            elif slips := [x for x in missing if misspelt.get(x, id) != id]:
                self.never_used.update(slips)
                hold = source.hold or f"blocked by {slips[0]}, which no task has; correct or remove it"
            else:
                self.doubtful.update(missing)
                continue
            blocks[number] = id, replace(definition, source=replace(source, hold=hold))

    def _misspelt(self, unknown: set[str], entries: list[Entry]) -> dict[str, str]:
        """The unknown ids that look like a slip for an open entry's id, each with that id."""
        if not unknown or not self._past:
            return {}
        from gitstate.sources.tasksmd.misspellings import IdSuggester

        speller = IdSuggester(entry.id for entry in entries if entry.id and entry.status == "open")
        suspects = sorted(self._past.unlogged(unknown))[:MOST_SPELT]
        return {id: meant for id in suspects if (meant := speller.meant(id))}

    def problems(self) -> Iterator[tuple[str, Notice, bool]]:
        """The faults in this copy: each with its file, and whether it is only that it has no entries."""
        for path, data in self.files.items():
            if not path.isprintable():
                yield path, Notice(f"{path!r} is skipped: its path is not printable text", fatal=True), False
                continue
            for problem in read_queue(path, data).problems:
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


def at_commit(
    repository: Repository, name: str, commit: str, paths: list[str], past: PastIds | None = None
) -> Copy:
    files = {path: data for path in paths if (data := repository.read_file(commit, path)) is not None}
    return Copy(name, files, commit, past=past)


def past_versions(
    repository: Repository, task: Task, tip: str, since: str = ""
) -> Iterator[tuple[str, Block | None]]:
    """The task's entry in each commit that changed its file, newest first, with that commit."""
    path = source_of(task.definition).path
    span = (tip, *([f"^{since}"] if since else []), "--", f":(top,literal){path}")
    listing = tip and repository.git.attempt("rev-list", f"--max-count={_VERSIONS_SEARCHED}", *span)
    for commit in (listing or "").split():
        yield commit, at_commit(repository, "", commit, [path]).find(task)
