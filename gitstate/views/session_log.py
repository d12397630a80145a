"""What a task's sessions said and did: so far, or as it happens."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from gitstate.actions.changes import ChangeWatcher
from gitstate.actions.envelope import Document, timestamp
from gitstate.actions.lookup import find
from gitstate.actions.settle import refresh
from gitstate.actions.transcripts import Transcript, logs_folder, names_in, transcripts
from gitstate.actions.workspace import Workspace
from gitstate.agents.narration import Narrator
from gitstate.errors import GrindError
from gitstate.model import schedule
from gitstate.model.events import SessionEnded
from gitstate.model.task import Task
from gitstate.sandbox.bounded_log import LARGEST_LOG
from gitstate.views.activity import running

STEPS_KEPT = 2000
_FIRST_LINES, _LAST_LINES = 200, 50_000
_START_OF_A_HUGE_ONE = 2**20
_POLL_SECONDS = 0.25


class _Tail:
    """A transcript, read on from where the last read stopped."""

    def __init__(self, transcript: Transcript, task_id: str) -> None:
        self._transcript, self._task_id = transcript, task_id
        self._narrator = Narrator()
        self._offset = 0

    def read(self, *, to_the_end: bool) -> Document:
        start, skipped, end = _without_middle(self._unread())
        steps = self._narrator.feed(start) + self._narrator.feed(end)
        if to_the_end:
            steps += self._narrator.close()
        return {
            "task": self._task_id,
            "purpose": self._transcript.purpose,
            "started": timestamp(self._transcript.started),
            "path": str(self._transcript.path),
            "left_out": skipped + max(len(steps) - STEPS_KEPT, 0),
            "steps": [step._asdict() for step in steps[-STEPS_KEPT:]],
        }

    def _unread(self) -> bytes:
        with suppress(FileNotFoundError), self._transcript.path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            # It shrinks when it loses its middle. Only an earlier release wrote one beyond the bound.
            offset = file.seek(min(self._offset, size))
            start = b""
            if size - offset > LARGEST_LOG:
                start = file.read(_START_OF_A_HUGE_ONE) + b"\n"
                file.seek(size - LARGEST_LOG // 2)
            data = start + file.read(LARGEST_LOG)
            self._offset = file.tell()
            return data
        return b""


def _without_middle(data: bytes) -> tuple[bytes, int, bytes]:
    """The first lines, which tell the format; the number of lines that are passed over; and the last."""
    skipped = data.count(b"\n") - _FIRST_LINES - _LAST_LINES
    if skipped <= 0:
        return data, 0, b""
    first, last = data.split(b"\n", _FIRST_LINES)[:-1], data.rsplit(b"\n", _LAST_LINES + 1)[1:]
    return b"\n".join((*first, b"")), skipped, b"\n".join(last)


def session_log(workspace: Workspace, name: str | None) -> Document:
    """A task's sessions and transcripts. With no name, those of the task last worked on this machine."""
    task = _latest(workspace) if name is None else find(workspace, name).task
    sessions = workspace.store.index.applied(task.key, "session_ended")
    return {
        "id": task.id,
        "title": task.definition.title,
        "state": task.state,
        "transcripts": list(_Follower(workspace, task.key, task.id).read(to_the_end=True)),
        "sessions": [_session(event) for event in sessions if isinstance(event, SessionEnded)],
    }


def follow_task(workspace: Workspace, name: str) -> Iterator[Document]:
    """Yields a task's transcripts piece by piece, until it is finished or waits for a person."""
    changes = ChangeWatcher(workspace)
    refresh(workspace)
    task = find(workspace, name).task
    follower = _Follower(workspace, task.key, task.id)
    while card := workspace.store.board.card(task.key):
        is_worked = bool(workspace.lease_on(task.key))
        if not is_worked and (not card.task.is_open or schedule.needs_a_person(card.task)):
            break
        yield from follower.read(to_the_end=not is_worked)
        if changes.wait(_POLL_SECONDS):
            refresh(workspace)
    yield from follower.read(to_the_end=True)


def follow_all(workspace: Workspace) -> Iterator[Document]:
    """The sessions under way on this machine, and all that come after them, without end."""
    changes = ChangeWatcher(workspace)
    refresh(workspace)
    # A quick task can come and go between two looks at the locks, but it leaves files.
    earlier = set(names_in(logs_folder(workspace)))
    followers: dict[str, _Follower] = {}
    worked = _worked_here(workspace)
    active = set(worked)
    while True:
        for key in sorted(active):
            if key not in followers and (card := workspace.store.board.card(key)):
                skipped = transcripts(workspace, key)[:-1] if key in earlier else []
                followers[key] = _Follower(workspace, key, card.task.id, skipped)
            if key in followers:
                yield from followers[key].read(to_the_end=key not in worked)
        active = set(worked)
        if changes.wait(_POLL_SECONDS):
            refresh(workspace)
            worked = _worked_here(workspace)
            active |= worked | set(names_in(logs_folder(workspace))).difference(earlier, followers)


class _Follower:
    def __init__(self, workspace: Workspace, key: str, id: str, skipped: Iterable[Transcript] = ()) -> None:
        self._workspace, self._key, self._id = workspace, key, id
        self._done = set(skipped)
        self._tails: dict[Transcript, _Tail] = {}

    def read(self, *, to_the_end: bool) -> Iterator[Document]:
        """A task writes one transcript at a time, so only its newest can still grow."""
        unread = [x for x in transcripts(self._workspace, self._key) if x not in self._done]
        for transcript in unread:
            is_new, is_over = transcript not in self._tails, transcript != unread[-1]
            if is_new:
                self._tails[transcript] = _Tail(transcript, self._id)
            piece = self._tails[transcript].read(to_the_end=to_the_end or is_over)
            if is_over:
                self._done.add(transcript)
                del self._tails[transcript]
            if piece["steps"] or (is_new and transcript.purpose != "commit"):  # A commit is mostly silent.
                yield piece


def _worked_here(workspace: Workspace) -> set[str]:
    return {row["key"] for row in running(workspace) if row["is_local"]}


def _latest(workspace: Workspace) -> Task:
    folder = logs_folder(workspace)
    for key in sorted(names_in(folder), key=lambda key: (folder / key).stat().st_mtime_ns, reverse=True):
        if card := workspace.store.board.card(key):
            return card.task
    raise GrindError("no session has run in this clone yet; start one with: git grind run")


def _session(event: SessionEnded) -> Document:
    facts = {name: getattr(event, name) for name in ("role", "backend", "model", "host", "slice", "seconds")}
    usage = msgspec.structs.asdict(event.usage)
    return facts | {"ended": timestamp(event.at), "failure": event.failure or None, "usage": usage}
