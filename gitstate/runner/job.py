"""One task while a run holds its lease."""

from collections.abc import Sequence

from gitstate.actions.lookup import entry_edits, record
from gitstate.git.batch import RefUpdate
from gitstate.model.events import Event, Revised
from gitstate.model.task import Task
from gitstate.model.values import Change, Definition
from gitstate.runner.context import Run
from gitstate.store.work import save_work


class Job:
    def __init__(self, run: Run, task: Task, *, named: bool) -> None:
        self.run = run
        self.task = task
        self.named = named
        self.has_had_session = False
        self.must_rebase = bool(task.change)
        self.pending: list[Event] = []
        """Events that go out with the next ones, to save a commit."""
        self.set_aside: list[str] = []
        self.last_agent = ""

    @property
    def change(self) -> Change:
        assert self.task.change
        return self.task.change

    @property
    def definition(self) -> Definition:
        """As its author wrote it; the log's copy is redacted and bounded."""
        entry, logged = self.run.store.board.entry(self.task.key), self.task.definition
        return (
            entry
            if entry and entry.source and logged.source and entry.source.digest == logged.source.digest
            else logged
        )

    def record(
        self, *events: Event, work: tuple[str, str, str] | None = None, also: Sequence[RefUpdate] = ()
    ) -> None:
        """`work` is the base, tree and commit to save in the same transaction."""
        store, key = self.run.store, self.task.key
        pending, self.pending = self.pending, []
        self.task = record(
            self.run.workspace,
            self.task,
            *pending,
            *events,
            companions=lambda _: [*([save_work(store, key, *work)] if work else ()), *also],
        )

    def revise(self, change: Change) -> None:
        self.record(Revised(change), work=self.work_of(change))

    def work_of(self, change: Change) -> tuple[str, str, str]:
        return change.base, self.run.repository.resolve(f"{change.commit}^{{tree}}"), change.commit

    def catch_up(self) -> None:
        """Takes in what people did to the task, or to its block, while it was being worked."""
        self.task = self.run.store.task(self.task.key)
        if self.task.is_open and (edits := entry_edits(self.run.workspace, self.task.key)):
            self.record(*edits)
