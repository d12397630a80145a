"""`transact`: the only way that anything is logged, for the CLI, MCP, hooks, the board and the runner."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import BinaryIO

from msgspec.structs import replace

from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.git.batch import RefUpdate
from gitstate.model import events as e
from gitstate.model.apply import Refused
from gitstate.model.names import slug
from gitstate.model.premises import stamped
from gitstate.model.task import Task
from gitstate.model.transaction import as_seen
from gitstate.store import refs
from gitstate.store.permits import Permit
from gitstate.store.writer import Companions, append

Intent = Callable[[Task], Sequence[e.Event]]
"""Is given a task as it is now, under the lock, and returns the events to log. It may raise `Refused`."""


def transact(
    workspace: Workspace,
    intents: Mapping[str, Intent],
    companions: Companions | None = None,
    *,
    is_holder: bool = False,
) -> dict[str, Task]:
    """Takes the lock, reads the sources, and logs their edits and each task's events as one commit.

    Unless the caller `is_holder` of the tasks' leases, it is refused while one of them is landing.
    """
    store, sources = workspace.store, workspace.sources
    with store.locked():
        if not is_holder:
            _refuse_while_landing(workspace, intents)
        sources.read()
        events: list[e.Event] = []
        tasks = {key: current_task(workspace, key) for key in intents}
        reconciled: list[Task] = []
        for key, task in tasks.items():
            own = intents[key](task)
            is_new = not store.index.known_keys([key])
            if is_new and not own:
                continue
            first = _entering(workspace, task) if is_new else store.board.pending_edits(key)
            if first or any(isinstance(event, e.Reopened | e.Unlanded | e.Edited) for event in own):
                reconciled += (task, *(store.board.twins(key) if is_new else ()))
            events += (*first, *(_in_this_clone(workspace, replace(event, task=key)) for event in own))
        if not (events or companions):
            return tasks
        tasks |= append(store, events, companions) if events else {}
        if not events and companions and (updates := companions(tasks)):
            store.move(updates)
        if reconciled:
            sources.acknowledge([store.task(task.key) for task in reconciled])
            if any(store.board.pending_edits(task.key) for task in reconciled):
                store.database.set("queue", None)
                sources.read()
        return tasks


def record(
    workspace: Workspace, seen: Task, *events: e.Event, claim: str = "", companions: Companions | None = None
) -> Task:
    """Logs events that were decided on for the task as it was `seen`, and refuses them if that is gone.

    A runner gives the token of its `claim`.
    """
    intents = {seen.key: lambda _: as_seen(seen, events, claim)}
    return transact(workspace, intents, companions, is_holder=bool(claim))[seen.key]


def current_task(workspace: Workspace, key: str) -> Task:
    """The task with its source's edits applied, as of the last reading."""
    card = workspace.store.board.card(key)
    task = card.task if card else workspace.store.index.task(key)
    if task is None:
        raise Refused("its entry has just left the queue")
    return task


def log_new(workspace: Workspace, events: Sequence[e.Event]) -> dict[str, Task]:
    """Logs events with no premise: a new task, a session's cost, an order to runs, or none, to join logs."""
    return append(workspace.store, events)


def log_edits(workspace: Workspace) -> None:
    """Logs all that the sources propose, so that other clones learn of it."""
    with workspace.store.locked():
        workspace.sources.read()
        landing = {key for permit in workspace.store.permits.outstanding() for key in permit.commits}
        if keys := [key for key in workspace.store.board.with_pending_edits() if key not in landing]:
            transact(workspace, dict.fromkeys(keys, lambda _: ()))


def issue_permit(
    workspace: Workspace, permit: Permit, intents: Mapping[str, Intent], companions: Companions
) -> BinaryIO:
    """Logs each task's evidence, and from then on lets nothing stop it. An intent may still refuse."""
    with workspace.store.locked():
        transact(workspace, intents, companions, is_holder=True)
        return workspace.store.permits.issue(permit)


def conclude(workspace: Workspace, permit: Permit) -> list[Task]:
    """Ends a permit by what git shows as of the last fetch, and returns the tasks that landed."""
    store, repository = workspace.store, workspace.repository
    place = (
        f"refs/remotes/{permit.remote}/{permit.target}" if permit.remote else f"refs/heads/{permit.target}"
    )
    with store.locked():
        tasks = [task for task in map(store.index.task, permit.commits) if task and not task.frozen]
        landed = []
        if repository.is_ancestor(permit.top, repository.resolve(place)):
            due = [(task, permit.commits[task.key]) for task in tasks if not (task.landing or task.deleted)]
            landed = complete(workspace, due, permit.target) if due else []
        elif announced := [task.key for task in tasks if store.place in task.announced and not task.deleted]:
            append(store, [e.LandingRetracted(store.place, task=key) for key in announced])
        store.permits.remove(permit)
    return landed


def conclude_lapsed(workspace: Workspace, *, has_fetched: bool = False) -> bool:
    """Ends the permits of processes that died, and says whether there were any.

    One for a push waits until the remote has been asked.
    """
    permits = workspace.store.permits
    with workspace.store.locked():
        lapsed = [x for x in permits.outstanding() if (has_fetched or not x.remote) and permits.has_lapsed(x)]
        for permit in lapsed:
            conclude(workspace, permit)
    return bool(lapsed)


def complete(
    workspace: Workspace, landed: Sequence[tuple[Task, str]], target: str, *, unproven: bool = False
) -> list[Task]:
    """Logs landings that git shows. The same transaction writes their notes and drops work and leases."""
    from gitstate.model.evidence import describe_evidence
    from gitstate.store.notes import write_notes
    from gitstate.store.work import drop_work

    store = workspace.store

    def companions(tasks: Mapping[str, Task]) -> list[RefUpdate]:
        notes: dict[str, str] = {}
        for task, commit in landed:
            notes[commit] = notes.get(commit, "") + describe_evidence(tasks[task.key])
        work = [update for key in tasks for update in drop_work(store, key)]
        leases = workspace.leases.removals(*(refs.TASK_LOCKS + key for key in tasks))
        return [write_notes(store, notes), *work, *leases]

    # The landing has taken their entries out, and that is no edit.
    events = [stamped(task, e.Merged(commit, target, unproven)) for task, commit in landed]
    new = (task for task, _ in landed if not store.index.known_keys([task.key]))
    entering = [event for task in new for event in _entering(workspace, task)]
    tasks = append(store, [*entering, *events], companions)
    return [tasks[task.key] for task, _ in landed]


def _refuse_while_landing(workspace: Workspace, intents: Mapping[str, Intent]) -> None:
    permits = workspace.store.permits
    for permit in permits.outstanding():
        key = next((key for key in intents if key in permit.commits), None)
        if key is None:
            continue
        id = workspace.store.task(key).id
        if not permits.has_lapsed(permit):
            raise Refused(f"it is too late: {id} is landing on {permit.target} now. See: git grind get {id}")
        try:
            if permit.remote:
                workspace.open_remote(permit.remote).fetch(permit.target, state=False)
        except GrindError as cause:
            raise Refused(f"a push of {id} was cut short, and may have landed it; {cause}") from None
        conclude(workspace, permit)


def _in_this_clone(workspace: Workspace, event: e.Event) -> e.Event:
    if isinstance(event, e.Implemented | e.HandedOver) and event.branch:
        return replace(event, clone=workspace.store.writer)
    return event


def _entering(workspace: Workspace, task: Task) -> list[e.Event]:
    """An entry enters the log when it is first acted on, with its identical twins.

    Otherwise they would look finished once the first one is.
    """
    branch = workspace.queue.branch
    since = workspace.repository.tip(branch)
    return [
        e.Created(
            _public_id(workspace, entry),
            entry.definition,
            "implement",
            since,
            branch,
            workspace.sources.earlier_texts(entry),
            task=entry.key,
        )
        for entry in (task, *workspace.store.board.twins(task.key))
    ]


def _public_id(workspace: Workspace, entry: Task) -> str:
    """An id made from a title is the same in every clone, so it cannot heed this machine's secrets."""
    title, source = entry.definition.title, entry.definition.source
    words = slug(workspace.store.redact(title))
    is_clean = (source and source.has_id) or re.fullmatch(rf"{words}-[0-9a-f]+(-\d+)?", entry.id)
    return entry.id if is_clean else f"{words}-{entry.key[:6]}"
