"""One task while a run holds its lease."""

import time
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from gitstate.actions.envelope import landed_subject
from gitstate.actions.facts import gather
from gitstate.actions.transact import current_task, record, transact
from gitstate.git.batch import RefUpdate
from gitstate.git.process import GitError
from gitstate.model.apply import Refused
from gitstate.model.decide import ANYONE, Done, Facts, Policy, Wait, decide
from gitstate.model.events import AttemptFailed, Event, Implemented, Revised, SessionReported
from gitstate.model.slices import Slice
from gitstate.model.task import Task
from gitstate.model.values import Change, Definition
from gitstate.runner.context import Run
from gitstate.runner.providers.ladder import climb_after
from gitstate.runner.scheduling.claims import LeaseLost
from gitstate.runner.unreadable import unreadable_facts
from gitstate.store.slices import read_slices
from gitstate.store.work import clear_work, save_work

Work = tuple[str, str, str]
"""The base, tree and commit of work to save."""

_ENTRY_GRACE = 5.0
"""Seconds that a session goes on without its entry, which a stash or an editor may hide for a moment."""


class Job:
    """What a run knows about a task beyond the log. One worker at a time has it.

    `task` is the task as that worker last saw it. Its events name that, and are refused if it has gone.
    """

    def __init__(self, run: Run, task: Task, policy: Policy = ANYONE, token: str = "") -> None:
        self.run = run
        self.task = task
        self.policy = policy
        self.token = token
        """That of the run's claim. Empty for one step on request, which claims nothing."""
        self.footing = ""
        self.mended_on = ""
        """The commit of the task ahead of it in the train, once it has collided with that."""
        self.ahead: tuple[str, ...] = ()
        """The keys of the tasks before it in the batch that is landing."""
        self.must_rebase = bool(task.change)
        self.has_had_session = False
        self.has_idle_slot = False
        """Whether no other task wanted the slot of its current step, or one like it."""
        self.is_reworded = False
        self.is_up_to_date = False
        """Whether it has been put on the target's tip for its pull request."""
        self.refusals = 0
        """How many of its steps the log has refused, though the task had not changed."""
        self.last_agent = ""
        self.checked = ""
        """The content that has passed the checks of its reported slices."""
        self.pending: list[Event] = []
        """Events that go out with the next ones, to save a commit."""
        self.set_aside: list[str] = []
        self.earlier_slices: list[str] = []
        self._slices: dict[str, Slice] = {}
        self._plans = 0
        self._is_counted = False
        self._entry_seen_at = time.monotonic()

    @property
    def named(self) -> bool:
        return not self.token or self.task.key in self.policy.named

    @property
    def change(self) -> Change:
        assert self.task.change
        return self.task.change

    @property
    def start(self) -> str:
        """The commit that its work goes on top of: a blocker's, a rival's, or else the target's tip."""
        return self.footing or self.run.target.tip()

    @property
    def definition(self) -> Definition:
        """The task's definition as its author wrote it. The log's copy is redacted and bounded."""
        entry, logged = self.run.store.board.entry(self.task.key), self.task.definition
        is_same = entry and entry.source and logged.source and entry.source.digest == logged.source.digest
        return entry if entry and is_same else logged

    def look(self) -> Facts:
        """Logs what people did to the task's entry, and takes in how the task stands now."""
        workspace, key = self.run.workspace, self.task.key
        with workspace.store.locked():
            if not self.is_lost():
                transact(workspace, {key: lambda _: ()}, is_holder=True)
            self.task = current_task(workspace, key)
        facts = self.facts_of(self.task)
        self.footing = facts.footing or self.mended_on
        return facts

    def facts_of(self, task: Task) -> Facts:
        run = self.run
        try:
            facts = gather(
                run.workspace,
                task,
                self.policy,
                place=run.target.place,
                stack=run.settings.stack,
                ahead=self.ahead,
            )
        except GitError as error:
            facts = unreadable_facts(task, error)
        return replace(facts, claim=self.token, leased_by="another runner" if self.is_lost() else "")

    def is_lost(self) -> bool:
        return bool(self.run.claims and self.run.claims.is_lost(self.task.key))

    def is_called_off(self) -> bool:
        """Whether nothing that a session does from now on could land."""
        workspace = self.run.workspace
        try:
            if self.run.claims and self.is_lost():
                self.run.claims.confirm(self.task.key)
            with workspace.store.locked():
                workspace.sources.read()
                task = current_task(workspace, self.task.key)
        except (LeaseLost, Refused):
            return True
        if not task.withdrawn_from:
            self._entry_seen_at = time.monotonic()
        match decide(Facts(task, claim=self.token, clone=workspace.store.place)):
            case Done():
                return True
            case Wait(reason="claimed" | "claim_lost" | "landing_elsewhere"):
                return bool(self.token)
        return time.monotonic() - self._entry_seen_at > _ENTRY_GRACE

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

    def later_slices(self, most: int) -> list[Slice]:
        self.slice()
        return [self._slices[id] for id in self.task.slices.pending[1 : most + 1]]

    def record(self, *events: Event, work: Work | None = None, also: Sequence[RefUpdate] = ()) -> None:
        """The work is saved, and the other refs move, in the same transaction."""
        store, key = self.run.store, self.task.key
        if self.run.claims:
            self.run.claims.confirm(key)
        climb = climb_after(self.run, self.task, (*self.pending, *events)) if self.token else None

        def companions(_: object) -> list[RefUpdate]:
            saved = [save_work(store, key, *work)] if work else []
            if climb and climb.discards_work and not also:
                saved = clear_work(store, key, *saved)
            return [*saved, *also]

        events = (*self.pending, *events, *([climb.event] if climb else ()))
        self.task = record(self.run.workspace, self.task, *events, claim=self.token, companions=companions)
        self.pending = []
        if climb:
            self.is_reworded = self.is_up_to_date = False
            self.run.tell("note", climb.note, None, self.task.id)

    def count_landing(self, slot: int | None = None) -> None:
        """Counts and announces the task's landing: once, and only if it was this run that landed it."""
        run, task = self.run, self.run.store.task(self.task.key)
        if task.landing and task.landing.commit in run.target.published and not self._is_counted:
            self._is_counted = True
            run.tally.landed.append(task.key)
            run.stalls.progress()
            subject = landed_subject(run.workspace, task)
            what = f"no change: {task.closed_because}" if task.closed_because else subject
            run.tell("landed", f"{task.landing.commit[:7]} {what}", slot, task.id)

    def flush(self) -> None:
        """Logs the events that are waiting, if they still can be."""
        # A report goes with its session's outcome. Alone, it would be taken for that of other work.
        self.pending = [event for event in self.pending if not isinstance(event, SessionReported)]
        if self.pending:
            with suppress(Refused, LeaseLost):
                self.record()
            self.pending = []

    def fail(self, slot: int, reason: str, *first: Event, also: Sequence[RefUpdate] = ()) -> None:
        self.run.tell("failed", reason, slot, self.task.id)
        self.record(*first, AttemptFailed(reason), also=also)

    def finish(self, change: Change, *then: Event, work: Work) -> None:
        self.record(
            Implemented(change) if self.task.state == "implement" else Revised(change), *then, work=work
        )

    def revise(self, change: Change) -> None:
        self.record(Revised(change), work=self.work_of(change))

    def work_of(self, change: Change) -> Work:
        return change.base, self.run.repository.resolve(f"{change.commit}^{{tree}}"), change.commit


Stacked = tuple[Job, Change]
"""A job with its change as it stands in a batch, on top of those before it."""
