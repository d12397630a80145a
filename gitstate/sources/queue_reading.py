"""Working out which block of the queue files is which task, and what the copies propose for each."""

from collections import Counter
from collections.abc import Collection, Sequence

from gitstate.model import events as e
from gitstate.model.entry_edits import Sighting
from gitstate.model.entry_text import request_of
from gitstate.model.guidance import queue_add_command
from gitstate.model.task import Task
from gitstate.sources.copies import MOST_SPELT, Copy, at_commit
from gitstate.sources.remote_gains import with_gains
from gitstate.sources.sightings import Seen
from gitstate.sources.source import Listing, Notice
from gitstate.sources.started_entries import BRANCH, CHECKOUT, StartedEntries
from gitstate.sources.tasksmd.identity import Block, candidate, source_of
from gitstate.store.board import QueuedEntry, mark
from gitstate.store.store import Store


class QueueReading:
    """One reading of a branch's queue: the clone's own copy first, then the remote's if that counts."""

    def __init__(self, store: Store, branches: Collection[str], copies: Sequence[Copy], seen: Seen) -> None:
        self._store = store
        self._branches = branches
        self._copies = copies
        remote = copies[1].head if copies[1:] else ""
        self._followers = [StartedEntries(store.repository, copy, seen, remote) for copy in copies]
        self._seen = seen
        self._committed: dict[str, Copy] = {}

    def listing(
        self, fork: Copy | None, *, adds_remote_entries: bool, followed_only: Collection[str]
    ) -> tuple[Listing, Seen]:
        """The entries, and what to remember of the copies. `fork` is the queue where the branches part.

        Of the files in `followed_only`, only entries that have started count.
        """
        index, own = self._store.index, self._copies[0]
        finished = index.finished_with_marks(
            [mark(x[1].source) for copy in self._copies for x in copy.blocks]
        )
        tasks = {task.key: task for task in index.open_entries()}
        tasks |= {key: task for key in self._seen.keys() - tasks.keys() if (task := index.task(key))}
        places = [x.match(tasks, lambda source: mark(source) in finished) for x in self._followers]
        for key, number in list(places[0].items()):
            if not tasks[key].is_open and self._followers[0].has_left(tasks[key], own.blocks[number]):
                del places[0][key]
        entries, seen = self._started(tasks, places)
        lingering = [tasks[key] for key in places[0] if not tasks[key].is_open]

        taken = set(places[0].values())
        blocks = {number: [block] for number, block in enumerate(own.blocks) if number not in taken}
        positions = own.positions
        if fork:
            changed, added = with_gains(own, fork, self._copies[1])
            blocks |= {number: versions for number, versions in changed.items() if number in blocks}
            added = [x for x in added if adds_remote_entries and x not in places[1].values()]
            blocks |= {len(positions) + place: [self._copies[1].blocks[x]] for place, x in enumerate(added)}
            positions = [*positions, *range(len(added))]
        new = {}
        for number, versions in blocks.items():
            if followed_only and versions and source_of(versions[0][1]).path in followed_only:
                continue
            if finished and (done := _first_finished(finished, *versions, *own.blocks[number : number + 1])):
                lingering.append(done)
            elif versions:
                new[number] = versions[0]
        for number, (id, key, earlier) in self._name(new).items():
            if earlier and not earlier.is_open and not self._followers[0].has_left(earlier, new[number]):
                lingering.append(earlier)
            else:
                entries.append(QueuedEntry(key, id, positions[number], new[number][1]))
        return Listing(entries, lingering, self._notices(entries, tasks)), seen

    def sightings_of(self, task: Task) -> dict[str, Sighting]:
        """A task's entry in each copy, as it is now."""
        found = {}
        for copy, follower in zip(self._copies, self._followers, strict=True):
            number = follower.match({task.key: task}, lambda source: False).get(task.key)
            found[copy.name] = follower.sighting(task.key, None if number is None else copy.blocks[number])
        return found

    def _started(
        self, tasks: dict[str, Task], places: Sequence[dict[str, int]]
    ) -> tuple[list[QueuedEntry], Seen]:
        own, entries, seen = self._copies[0], [], dict[str, dict[str, Sighting]]()
        for key, task in tasks.items():
            edits: list[e.Event] = []
            sightings: dict[str, Sighting] = {}
            # The queue belongs to a branch. Another branch's file only shows which block is the task.
            is_ours = (task.target or task.queue) in ("", *self._branches)
            is_followed = is_ours and task.is_open and not (task.frozen or task.untrusted)
            for copy, follower, place in zip(self._copies, self._followers, places, strict=True):
                sightings[copy.name] = follower.sighting(
                    key, copy.blocks[place[key]] if key in place else None
                )
                if is_followed:
                    edits += follower.edits(task, sightings[copy.name], self._store.writer)
            number = places[0].get(key)
            if task.is_open and (edits or number is not None):
                position, text = (
                    (None, None) if number is None else (own.positions[number], own.blocks[number][1])
                )
                pending = self._store.as_stored(edits)
                entries.append(QueuedEntry(key, task.id, position, text, pending, sightings if edits else {}))
            earlier = self._seen.get(key, {})
            if edits:
                seen[key] = earlier
            elif is_ours and (task.is_open or self._still_matters(task, sightings[own.name])):
                seen[key] = remembered(earlier, sightings)
        return entries, seen

    def _still_matters(self, task: Task, sighting: Sighting) -> bool:
        """A finished entry is followed until it has left both the working copy and the branch."""
        own, path = self._copies[0], source_of(task.definition).path
        if sighting.is_present or own.name == BRANCH:
            return True
        if path not in self._committed:
            self._committed[path] = at_commit(self._store.repository, "", own.head, [path])
        committed = self._committed[path]
        return committed.files.get(path) not in (None, own.files.get(path)) and bool(committed.find(task))

    def _name(self, blocks: dict[int, Block]) -> dict[int, tuple[str, str, Task | None]]:
        """Gives each new block the first occurrence of its name that no task and no other block has.

        Also the last task that had the name.
        """
        names: dict[int, tuple[str, str]] = {}
        earlier: dict[int, str] = {}
        occurrences: dict[tuple[str | None, str, str], int] = {}
        waiting = {
            number: (id, "", "") if id else (None, source_of(definition).path, definition.title)
            for number, (id, definition) in blocks.items()
        }
        while waiting:
            for number, name in waiting.items():
                occurrence = occurrences[name] = occurrences.get(name, 0) + 1
                names[number] = candidate(*name, occurrence)
            taken = self._store.index.known_keys([names[number][1] for number in waiting])
            waiting = {n: name for n, name in waiting.items() if names[n][1] in taken} if taken else {}
            earlier |= {number: names[number][1] for number in waiting}
        return {
            number: (id, key, self._store.index.task(earlier[number]) if number in earlier else None)
            for number, (id, key) in names.items()
        }

    def _notices(self, entries: Sequence[QueuedEntry], tasks: dict[str, Task]) -> list[Notice]:
        index = self._store.index
        # Text that is left once we have worked a file's tasks is its notes, not tasks that we misread.
        notices = [
            Notice(notice.text) if is_empty and index.has_finished_entry_in(path) else notice
            for path, notice, is_empty in self._copies[0].problems()
        ]
        repeated = (id for id, count in Counter(entry.id for entry in entries).items() if count > 1)
        notices += [
            Notice(f"several tasks have the id {id}, so it cannot name one of them") for id in repeated
        ]
        older = (tasks[x.key] for x in entries if x.key in tasks and _is_outdated(x, tasks[x.key]))
        notices += [
            Notice(
                f"the entry of {task.id} here is older than its text in the log, which counts. "
                f"To use the entry's: {queue_add_command(task)}"
            )
            for task in older
            if (task.target or task.queue) in self._branches and self._copies[0].name == CHECKOUT
        ]
        return notices + self._unknown_blockers(entries)

    def _unknown_blockers(self, entries: Sequence[QueuedEntry]) -> list[Notice]:
        """Names the blockers that count as done without proof, and the id that a slip was meant to be."""
        waits = [(x.id, id) for x in entries if x.definition for id in x.definition.blocked_by]
        own, ids = self._copies[0], {entry.id for entry in entries} if waits else set()
        in_doubt = own.doubtful | own.never_used
        unknown = sorted(x for x in waits if x[1] in in_doubt and x[1] not in ids)
        unknown = [x for x in unknown if not self._store.board.is_logged(x[1])][:MOST_SPELT]
        if not unknown:
            return []
        from gitstate.sources.tasksmd.misspellings import IdSuggester

        speller, notices = IdSuggester(entry.id for entry in entries), []
        for id, blocker in unknown:
            outcome = "it does not wait" if blocker in own.doubtful else "it waits"
            hint = f" Was {meant} meant?" if (meant := speller.meant(blocker)) not in ("", id) else ""
            if hint or blocker in own.doubtful:
                notices.append(
                    Notice(f"{id} is blocked by {blocker}, which no task has, so {outcome}.{hint}")
                )
        return notices


def _first_finished(finished: dict[str, Task], *texts: Block) -> Task | None:
    return next(filter(None, (finished.get(mark(block[1].source)) for block in texts)), None)


def remembered(earlier: dict[str, Sighting], now: dict[str, Sighting]) -> dict[str, Sighting]:
    """The branch stands in for the working copy only while it is checked out nowhere."""
    return {name: x for name, x in (earlier | now).items() if name != BRANCH or CHECKOUT not in now}


def _is_outdated(entry: QueuedEntry, task: Task) -> bool:
    """Whether the file says something that matters otherwise than the log, and proposes nothing."""
    text, logged = entry.definition, task.definition
    if not text or entry.edits or source_of(text).digest == source_of(logged).digest:
        return False
    return (source_of(text).hold, text.blocked_by) != (source_of(logged).hold, logged.blocked_by) or (
        request_of(text) != request_of(logged)
    )
