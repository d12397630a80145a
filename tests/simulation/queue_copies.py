"""A clone's reading of its queue and the remote's, as `gitstate/sources/` does it."""

from typing import NamedTuple

from msgspec.structs import replace

from gitstate.model.apply import apply
from gitstate.model.entry_edits import REMOTE, Sighting, proposed_edits
from gitstate.model.task import Task
from gitstate.sources.queue_reading import remembered
from gitstate.sources.remote_gains import _differ, _merged
from gitstate.sources.started_entries import BRANCH, CHECKOUT
from tests.simulation.entries import text_of


class Copy(NamedTuple):
    name: str
    entries: dict
    head: object
    stash: str = ""


class Queue:
    def __init__(self, world, clone):
        self._world, self._clone = world, clone
        self._position = None
        self._copies = ()
        self._seen = {}
        self._sighted = set()
        """The tasks whose sightings are of the copies as they are now."""
        self.outdated = set()
        """The tasks that have changed in the log since the last reading."""
        self.board = {}
        """Each task, with its pending edits applied."""
        self.pending = {}

    def read(self):
        clone, setup = self._clone, self._world.setup
        position = clone.file, clone.head, clone.stash, clone.is_switched, clone.link.seen.branch
        if position != self._position:
            self._position, self._sighted = position, set()
            own = Copy(CHECKOUT, clone.file, clone.head, clone.stash.id if clone.stash else "")
            self._copies = [Copy(BRANCH, clone.head.queue, clone.head) if clone.is_switched else own]
            if setup.has_remote:
                self._copies.append(Copy(REMOTE, position[-1].queue, position[-1]))
            self.outdated.update(setup.keys)
        while self.outdated:
            key = self.outdated.pop()
            task = clone.log.tasks.get(key)
            self.pending[key] = edits = self._edits(task) if task and task.is_open else ()
            for event in edits:
                task = apply(task, event)
            self.board[key] = task or self._unstarted(key)
        return self.board

    def acknowledge(self, key):
        now = {copy.name: self._sighting(copy, key) for copy in self._copies}
        self._seen[key] = remembered(self._seen.get(key, {}), now)
        self._sighted.add(key)

    def text_here(self, key):
        return _text(self._copies[0].entries, key)

    def earlier_texts(self, task):
        own, remote = self._copies[0], self._copies[-1]
        queues = [own.head.queue]
        if remote is not own:
            queues = [own.head.merge_base(remote.head).queue, remote.entries, own.head.queue, own.entries]
        digests = (text_of(queue[task.key]).source.digest for queue in queues if task.key in queue)
        return tuple(x for x in dict.fromkeys(digests) if x != task.definition.source.digest)

    def _unstarted(self, key):
        own, remote = self._copies[0], self._copies[-1]
        text = _text(own.entries, key)
        if not own.head.contains(remote.head):
            base, theirs = _text(own.head.merge_base(remote.head).queue, key), _text(remote.entries, key)
            if not text:
                text = theirs if not base and self._world.setup.starts_from_remote else None
            elif base and not theirs:
                text = None
            elif theirs and _differ((key, base or text), (key, theirs)):
                text = _merged(base and (key, base), (key, text), (key, theirs))[1]
        return text and Task(key, key, "implement", text)

    def _edits(self, task):
        if task.key in self._sighted:
            return ()
        edits, seen = [], self._seen.get(task.key, {})
        for copy in self._copies:
            last, text = seen.get(copy.name), _text(copy.entries, task.key)
            was_there = last and (last.is_present or task.key in self._world.git[last.head].queue)
            if not (text or was_there) and task.key in copy.head.queue:
                now = self._sighting(copy, task.key)
                edits += proposed_edits(task, self._clone.name, replace(now, is_present=True), now, "none")
                continue
            if last and (last.text if last.is_present else None) is text:
                continue
            now, name = self._sighting(copy, task.key), REMOTE if copy.name == REMOTE else self._clone.name
            if last is None:
                edits += proposed_edits(task, name, self._inferred_sighting(task, copy, now), now, "forward")
                continue
            before = self._world.git[last.head]
            movement = "forward" if last.stash == copy.stash and copy.head.contains(before) else "other"
            if (last.head, last.stash) == (now.head, now.stash):
                movement = "none"
            is_older = movement == "other" and text and text.source.digest not in task.texts
            is_older = bool(is_older) and any(_text(x.queue, task.key) is text for x in before.history())
            edits += proposed_edits(task, name, last, now, movement, is_older=is_older)
        if not edits:
            self.acknowledge(task.key)
        return edits

    def _sighting(self, copy, key):
        if text := _text(copy.entries, key):
            return Sighting(text, True, key, copy.head.id, copy.stash)
        last = self._seen.get(key, {}).get(copy.name)
        return Sighting(last and last.text, False, last.id if last else "", copy.head.id, copy.stash)

    def _inferred_sighting(self, task, copy, now):
        """What a copy that was never looked at would have shown, going by its history."""
        digest = now.text.source.digest if now.text else ""
        if digest == task.definition.source.digest:
            return now
        if copy.name == BRANCH and (before := self._seen.get(task.key, {}).get(CHECKOUT)):
            return _committed(self._world.git[before.head], task.key)
        if not self._world.setup.has_remote:
            return Sighting(task.definition, copy.name == CHECKOUT and not task.reopenings, task.key)
        for commit in copy.head.history():
            if (text := _text(commit.queue, task.key)) and digest != text.source.digest in task.texts:
                return Sighting(text, True, task.key)
        if digest in task.texts:
            return now
        fork = copy.head.merge_base(self._copies[1].head)
        return Sighting() if copy.name == REMOTE else _committed(fork, task.key)


def _text(entries, key):
    return text_of(entries[key]) if key in entries else None


def _committed(commit, key):
    return Sighting(text_of(commit.queue[key]), True, key) if key in commit.queue else Sighting()
