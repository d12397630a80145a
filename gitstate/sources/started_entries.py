"""Following the entries of tasks that are in the log, in one copy of the queue."""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from gitstate.git.repository import Repository
from gitstate.model import events as e
from gitstate.model.entry_edits import REMOTE, Movement, Sighting, proposed_edits
from gitstate.model.task import Task
from gitstate.model.values import Source
from gitstate.sources.copies import Copy, at_commit, past_versions
from gitstate.sources.sightings import Seen
from gitstate.sources.tasksmd.identity import Block, as_block, match, source_of

CHECKOUT, BRANCH = "checkout", "branch"


class StartedEntries:
    """Compares a copy with what this clone last saw in it. `remote` is the remote's tip, if that counts."""

    def __init__(self, repository: Repository, copy: Copy, seen: Seen, remote: str) -> None:
        self._repository = repository
        self._copy = copy
        self._seen = seen
        self._remote = remote

    def match(self, tasks: Mapping[str, Task], is_finished: Callable[[Source], bool]) -> dict[str, int]:
        """The number of each task's block, for those that have one."""
        known = {}
        for key, task in tasks.items():
            last = self._last(key)
            if last and last.text and (task.is_open or last.is_present):
                known[key] = last.id or None, last.text
            elif task.is_open:
                known[key] = as_block(task)
        texts = {key: tasks[key].texts for key in known}
        matched = match(self._copy.blocks, known, is_finished, texts=texts)
        return {key: number for number, key in matched.items()}

    def sighting(self, key: str, block: Block | None) -> Sighting:
        copy, last = self._copy, self._last(key)
        if block:
            return Sighting(block[1], True, block[0] or "", copy.head, copy.stash)
        return Sighting(last.text if last else None, False, last.id if last else "", copy.head, copy.stash)

    def edits(self, task: Task, now: Sighting, clone: str) -> list[e.Event]:
        last, name = self._last(task.key), REMOTE if self._copy.name == REMOTE else clone
        if self._is_taken_out_by_hand(task, last, now):
            return proposed_edits(task, name, replace(now, is_present=True), now, "none")
        if last is None:
            return proposed_edits(task, name, self._inferred_sighting(task, now), now, "forward")
        if (last.is_present, last.text) == (now.is_present, now.text):
            return []
        movement = self._movement(last)
        is_older = movement == "other" and now.is_present and self._was_once(task, now, last.head)
        return proposed_edits(task, name, last, now, movement, is_older=is_older)

    def has_left(self, task: Task, block: Block) -> bool:
        """Whether a finished task's entry went from this copy, so that this block was added afterwards."""
        repository, last, head = self._repository, self._last(task.key), self._copy.head
        if source_of(block[1]).digest in task.texts:
            return False
        if last and not last.is_present:
            return True
        if last:  # It was there at the last look, but a pull can bring its removal and a new entry at once.
            path = source_of(task.definition).path
            was_committed = at_commit(repository, "", last.head, [path]).find(task)
            later = past_versions(repository, task, head, repository.resolve(last.head))
            return bool(was_committed) and any(version is None for _, version in later)
        for commit, version in past_versions(repository, task, head):
            if version is None:
                break
            if source_of(version[1]).digest in task.texts or repository.is_ancestor(commit, task.since):
                return False
        return True

    def _last(self, key: str) -> Sighting | None:
        return self._seen.get(key, {}).get(self._copy.name)

    def _movement(self, last: Sighting) -> Movement:
        copy = self._copy
        if (last.head, last.stash) == (copy.head, copy.stash):
            return "none"
        is_forward = last.stash == copy.stash and self._repository.is_ancestor(last.head, copy.head)
        return "forward" if is_forward else "other"

    def _is_taken_out_by_hand(self, task: Task, last: Sighting | None, now: Sighting) -> bool:
        """Whether, since the last look, commits have brought the entry and a person has removed it again."""
        if (
            now.is_present
            or self._copy.name != CHECKOUT
            or (last and (last.is_present or last.head == now.head))
        ):
            return False
        was_committed = last and self._committed(task, last.head).is_present
        return not was_committed and self._committed(task, now.head).is_present

    def _was_once(self, task: Task, now: Sighting, head: str) -> bool:
        assert now.text
        digest = source_of(now.text).digest
        versions = past_versions(self._repository, task, self._repository.resolve(head))
        return digest not in task.texts and any(x and source_of(x[1]).digest == digest for _, x in versions)

    def _inferred_sighting(self, task: Task, now: Sighting) -> Sighting:
        """What a copy that was never looked at would have shown, going by its history."""
        repository, copy, logged = self._repository, self._copy, source_of(task.definition).digest
        digest = source_of(now.text).digest if now.text else ""
        if digest == logged:
            return now
        if copy.name == BRANCH and (before := self._seen.get(task.key, {}).get(CHECKOUT)):
            return self._committed(task, before.head)  # The user has switched away. That changes no task.
        if not self._remote:  # With one clone, the log's text is the one that was seen here.
            return Sighting(
                task.definition, copy.name == CHECKOUT and not task.reopenings, as_block(task)[0] or ""
            )
        for _, version in past_versions(repository, task, copy.head):
            if version and source_of(version[1]).digest in set(task.texts) - {digest}:
                return Sighting(version[1], True, version[0] or "")
        if digest in task.texts:
            return now
        # What the remote has had of it too is the remote's business. The rest is this clone's own edit.
        return (
            Sighting()
            if copy.name == REMOTE
            else self._committed(task, repository.merge_base(copy.head, self._remote))
        )

    def _committed(self, task: Task, commit: str) -> Sighting:
        block = at_commit(self._repository, "", commit, [source_of(task.definition).path]).find(task)
        return Sighting(block[1], True, block[0] or "") if block else Sighting()
