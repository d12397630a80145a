"""One task while a run holds its lease."""

from collections.abc import Sequence

from gitstate.actions.lookup import entry_edits, record
from gitstate.git.batch import RefUpdate
from gitstate.model.events import AttemptFailed, Deferred, Event, Implemented, Revised
from gitstate.model.slices import Slice
from gitstate.model.task import Task
from gitstate.model.values import Change, Definition
from gitstate.model.workflow import AT_GATE
from gitstate.runner.context import Run
from gitstate.runner.landing.target import NEWER_ENTRY
from gitstate.runner.scheduling.claims import LeaseLost
from gitstate.store.slices import read_slices
from gitstate.store.work import save_work

Work = tuple[str, str, str]
"""The base, tree and commit of work to save."""


class Job:
    def __init__(self, run: Run, task: Task, *, named: bool) -> None:
        self.run = run
        self.task = task
        self.named = named
        self.must_rebase = bool(task.change)
        self.has_had_session = False
        self.is_reworded = False
        self.last_agent = ""
        self.checked = ""
        """The content that has passed the checks of its reported slices."""
        self.pending: list[Event] = []
        """Events that go out with the next ones, to save a commit."""
        self.set_aside: list[str] = []
        self.earlier_slices: list[str] = []
        self._slices: dict[str, Slice] = {}
        self._plans = 0

    @property
    def change(self) -> Change:
        assert self.task.change
        return self.task.change

    @property
    def definition(self) -> Definition:
        """As its author wrote it; the log's copy is redacted and bounded."""
        entry, logged = self.run.store.board.entry(self.task.key), self.task.definition
        is_same = entry and entry.source and logged.source and entry.source.digest == logged.source.digest
        return entry if entry and is_same else logged

    @property
    def is_cleared(self) -> bool:
        """Every gate is open, or a person has forced it."""
        task = self.task
        return (task.state == "merge" and not task.awaits_pull_request()) or (
            self.run.config.force and task.state in AT_GATE
        )

    def is_lost(self) -> bool:
        return bool(self.run.claims and self.run.claims.is_lost(self.task.key))

    def is_called_off(self) -> bool:
        """Nothing that a session does from now on could land."""
        if self.run.claims and self.is_lost():
            try:
                self.run.claims.confirm(self.task.key)
            except LeaseLost:
                return True
        task = self.run.store.task(self.task.key)
        return task.state == "abandoned" or (self.task.is_with_runner and task.is_open and not task.claim)

    def is_held(self) -> bool:
        """Since it was claimed, its entry may have gained a hold or a blocker."""
        board = self.run.store.board
        card = None if self.run.config.force else board.card(self.task.key)
        source = card and card.task.definition.source
        return bool(card and ((source and source.hold) or board.blockers(card.task)))

    def slice(self) -> Slice:
        if self._plans != self.task.slices.plans:
            records = read_slices(self.run.store, self.task)
            self._plans, self._slices = (
                self.task.slices.plans,
                {item.slice.id: item.slice for item in records},
            )
            self.earlier_slices = [
                f"{x.slice.id}: {x.slice.title}. {x.summary}" for x in records if x.status == "completed"
            ]
        return self._slices[self.task.next_slice]

    def record(self, *events: Event, work: Work | None = None, also: Sequence[RefUpdate] = ()) -> None:
        """The work is saved, and the other refs move, in the same transaction."""
        store, key = self.run.store, self.task.key
        if self.run.claims:
            self.run.claims.confirm(key)
        self.task = record(
            self.run.workspace,
            self.task,
            *self.pending,
            *events,
            companions=lambda _: [*([save_work(store, key, *work)] if work else ()), *also],
        )
        self.pending = []

    def fail(self, slot: int, reason: str, also: Sequence[RefUpdate] = ()) -> None:
        self.run.tell("failed", reason, slot, self.task.id)
        self.record(AttemptFailed(reason), also=also)

    def finish(self, change: Change, *then: Event, work: Work) -> None:
        self.record(
            Implemented(change) if self.task.state == "implement" else Revised(change), *then, work=work
        )

    def revise(self, change: Change) -> None:
        self.record(Revised(change), work=self.work_of(change))

    def work_of(self, change: Change) -> Work:
        return change.base, self.run.repository.resolve(f"{change.commit}^{{tree}}"), change.commit

    def catch_up(self) -> None:
        """Takes in what people did to the task, or to its block, while it was being worked."""
        self.task = self.run.store.task(self.task.key)
        if (
            self.task.is_open
            and not self.is_lost()
            and (edits := entry_edits(self.run.workspace, self.task.key))
        ):
            self.record(*edits)

    def heed_remote_edits(self) -> None:
        """The queue is read from the user's branch, which otherwise follows the remote only between tasks."""
        run = self.run
        if run.remote and self.is_cleared and not self.is_lost() and run.target.has_newer_entry(self.task):
            run.target.follow(run.remote)
            run.workspace.queue.read()
            self.catch_up()
            if run.target.has_newer_entry(self.task):
                self.record(Deferred(NEWER_ENTRY))


Car = tuple[Job, Change]
"""A job with its change as it stands in a train."""
