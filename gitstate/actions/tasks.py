"""Creating, changing and ending tasks."""

import os
from typing import Annotated, Literal

from msgspec.structs import replace

from gitstate.actions.envelope import Document, current, is_landed_here
from gitstate.actions.guards import (
    idle_task,
    is_in_session,
    may_queue_work,
    not_yet_in_effect,
    require,
    require_person,
)
from gitstate.actions.lookup import find
from gitstate.actions.requests import Count, OnTask, Request, doc
from gitstate.actions.specification_gates import without_a_plan
from gitstate.actions.transact import log_new, record, transact
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError, UsageError
from gitstate.model import events as e
from gitstate.model.edits import TEXT_CHANGED
from gitstate.model.names import slug
from gitstate.model.task import HUMAN_REVIEW_TAG, PROPOSAL, Task
from gitstate.model.text import safe
from gitstate.model.values import Definition, Priority
from gitstate.model.workflow import AT_GATE, find_row, next_action

MAX_TITLE = 1000
_OWN_LABEL = "grind"
"""It marks proposals, and sweeps, which may queue work."""


class Create(Request, kw_only=True):
    """The request of `create`: the definition of a new task."""

    title: Annotated[str, doc("One line that says what is wanted.")]
    description: Annotated[str, doc("What the task should accomplish, and how to tell that it has.")] = ""
    labels: Annotated[dict[str, str], doc("A label.")] = {}
    tags: Annotated[list[str], doc("A tag, which can route the task to a runner.")] = []
    priority: Annotated[Priority | None, doc("P0 is worked first.")] = None
    blocked_by: Annotated[list[str], doc("A task that must land first.")] = []
    ready: Annotated[bool, doc("It needs no plan: start it in implement.")] = False


def create(workspace: Workspace, request: Create) -> Document:
    """Add a task to the log, with no entry in TASKS.md."""
    blockers = _blockers(workspace, request.blocked_by)
    title, tags = checked_title(request.title), tuple(request.tags)
    definition = Definition(title, request.description, request.priority, tags, request.labels, blockers)
    if not may_queue_work(workspace):
        return propose(workspace, definition)
    state: Literal["implement", "specify"] = "implement" if request.ready else "specify"
    return current(workspace, add_task(workspace, definition, state, skips_plan=request.ready))


class Add(Request, kw_only=True):
    """The request of `add`: a new entry of the queue file."""

    title: Annotated[str, doc("One line that says what is wanted.")]
    description: Annotated[str, doc("What the task should accomplish, and how to tell that it has.")] = ""
    priority: Annotated[Priority | None, doc("The section to put it in. Default: the end of the file.")] = (
        None
    )


def add(workspace: Workspace, request: Add) -> Document:
    """Add a task to TASKS.md."""
    from gitstate.actions.entries import add_entry

    title, details = checked_title(safe(request.title)), safe(request.description).strip()
    if is_in_session(workspace):  # The user's checkout is not a session's to edit.
        return create(
            workspace, Create(title=title, description=details, priority=request.priority, ready=True)
        )
    task = find(workspace, add_entry(workspace, title, details, request.priority)).task
    message = "Added to TASKS.md. To have it worked: git grind run"
    return current(workspace, task) | {"message": message, "commands": []}


def persons_part_of_add(workspace: Workspace, request: Add) -> str:
    """An entry of the queue file counts as specified by a person, and so passes that gate."""
    is_gated = workspace.settings.human_spec_review and not is_in_session(workspace)
    return "add an entry while specifications need approval (task_create can add a task)" if is_gated else ""


def persons_part_of_create(workspace: Workspace, request: Create) -> str:
    return f"set the label {_OWN_LABEL}" if _OWN_LABEL in request.labels else ""


def propose(workspace: Workspace, definition: Definition) -> Document:
    """What a session adds by a command waits for a person, as its entries in a queue file do."""
    labels = definition.labels | PROPOSAL
    if proposer := workspace.repository.environ.get("GRIND_TASK"):
        labels["proposed-by"] = proposer
    task = add_task(workspace, replace(definition, labels=labels), "idea")
    return current(workspace, task, "It is a proposal, and waits for a person. Go on with your own task.")


def add_task(
    workspace: Workspace,
    definition: Definition,
    state: Literal["idea", "specify", "implement"],
    *,
    skips_plan: bool = False,
) -> Task:
    key = os.urandom(8).hex()
    id = f"{slug(workspace.store.redact(definition.title))}-{key[:6]}"
    since = workspace.repository.tip(workspace.default_target)
    gated = without_a_plan(workspace, Task(key, id, state, definition)) if skips_plan else []
    return log_new(workspace, [e.Created(id, definition, state, since, task=key), *gated])[key]


class Edit(OnTask, kw_only=True):
    """The request of `edit`. What it does not give stays as it is."""

    title: Annotated[str | None, doc("The new title.")] = None
    description: Annotated[str | None, doc("The new description.")] = None
    priority: Annotated[Priority | Literal["none"] | None, doc("The new priority.")] = None
    labels: Annotated[dict[str, str], doc("Set a label; an empty value removes it.")] = {}
    tags: Annotated[list[str] | None, doc("Replace the tags; an empty one clears them.")] = None
    blocked_by: Annotated[list[str] | None, doc("Replace the blockers; an empty one clears them.")] = None


def edit(workspace: Workspace, request: Edit) -> Document:
    """Change a task's title, description, priority, labels, tags or blockers."""
    task = idle_task(workspace, request.id)
    if decision := persons_part_of_edit(workspace, request):
        require_person(workspace, decision)
    in_file = (request.title, request.description, request.priority, request.tags, request.blocked_by)
    if all(value is None for value in in_file):
        if not request.labels:
            raise UsageError("nothing to change; see: git grind edit -h")
    elif (entry := workspace.store.board.entry(task.key)) and entry.source:
        from gitstate.actions.entries import can_move, set_priority

        is_move = request.priority and sum(value is not None for value in in_file) == 1
        if request.labels or not (is_move and can_move(entry.source)):
            raise GrindError(f"{task.id} is an entry in {entry.source.path}; edit it there")
        require_person(workspace, "move an entry of the queue file")
        set_priority(workspace, entry.source, None if request.priority == "none" else request.priority)
        return current(workspace, task, f"Its entry was moved in {entry.source.path}.")
    blockers = None if request.blocked_by is None else _blockers(workspace, request.blocked_by)
    _refuse_cycle(workspace, task.id, blockers or ())
    labels = {name: value for name, value in (task.definition.labels | request.labels).items() if value}
    edited = e.Edited(
        title=None if request.title is None else checked_title(request.title),
        description=request.description,
        priority="" if request.priority == "none" else request.priority,
        tags=None if request.tags is None else tuple(filter(None, request.tags)),
        labels=labels if request.labels else None,
        blocked_by=blockers,
    )
    before = task.definition
    is_retitled = not before.description and edited.title not in (None, before.title)
    is_respecified = is_retitled or request.description not in (None, before.description)
    restart = [e.Restarted(TEXT_CHANGED)] if is_respecified and find_row(task, "restarted") else []
    return current(workspace, record(workspace, task, edited, *restart))


def persons_part_of_edit(workspace: Workspace, request: Edit) -> str:
    task = find(workspace, request.id).task
    before = task.definition
    if request.tags is not None and HUMAN_REVIEW_TAG in set(before.tags) - set(request.tags):
        return f"remove the tag {HUMAN_REVIEW_TAG}"
    if request.blocked_by is not None:
        kept = set(_blockers(workspace, request.blocked_by))
        if lifted := workspace.store.board.blockers(task).keys() - kept:
            return f"let {task.id} go ahead of {min(lifted)}"
    if _OWN_LABEL in request.labels:
        return f"set the label {_OWN_LABEL}"
    review = task.specification_reviews.get("human")
    keeps_text = request.title in (None, before.title) and request.description in (None, before.description)
    if review and review.approved and not keeps_text:
        return "change a specification that a person approved"
    return ""


class Escalate(OnTask, kw_only=True):
    """The request of `escalated`."""

    stage: Annotated[str, doc("Where it is stuck.")]
    reason: Annotated[str, doc("Why it is stuck.")]


def escalated(workspace: Workspace, request: Escalate) -> Document:
    """Block a task until a person looks at it."""
    task = find(workspace, request.id).task
    require(workspace, task, "escalated")
    task = record(workspace, task, e.Escalated(request.stage, request.reason))
    return current(workspace, task, not_yet_in_effect(workspace, task))


class Unblock(OnTask, kw_only=True):
    """The request of `unblocked`."""

    reason: Annotated[str, doc("Why it can go on.")]
    rounds: Annotated[Count, doc("More rounds, for a task that used up its own; not for an escalation.")] = 0


def unblocked(workspace: Workspace, request: Unblock) -> Document:
    """Let a blocked task go on from where it stopped."""
    task = idle_task(workspace, request.id)
    return after_answer(workspace, unblock_task(workspace, task, request.reason, request.rounds))


def is_left_to_a_run(task: Task) -> bool:
    """Whether a run's agent has worked on the task, and nobody has taken it over since."""
    return bool(task.sessions) and not (task.branch or task.outside_claim) and next_action(task) != "wait"


def after_answer(workspace: Workspace, task: Task, note: str = "") -> Document:
    """An unblocked task's document. Whoever answers a runner's agent does not mean to do its work."""
    document = current(workspace, task, note)
    if is_left_to_a_run(task):
        document["message"] = "Your answer is kept for the task's next session. To go on: git grind run"
        document["commands"] = []
    return document


def unblock_task(workspace: Workspace, task: Task, reason: str, rounds: int = 0) -> Task:
    require_person(workspace, "unblock a task")
    require(workspace, task, "unblocked")
    if task.sessions and workspace.branch_tip(task):
        from gitstate.actions.outside import hand_over

        task = hand_over(workspace, task)
    # Work that was mended by hand has only to pass its gates.
    block = task.block
    if block and block.loop and (block.loop == "attempts" or block.resume in AT_GATE):
        rounds = rounds or 1
    return record(workspace, task, e.Unblocked(reason, rounds))


class Abandon(OnTask, kw_only=True):
    """The request of `abandoned`."""

    reason: Annotated[str, doc("Why it will not be done.")]


def abandoned(workspace: Workspace, request: Abandon) -> Document:
    """End a task without doing it. Its saved work is kept."""
    task = find(workspace, request.id).task
    require(workspace, task, "abandoned")
    task = record(workspace, task, e.Abandoned(request.reason))
    return current(workspace, task, not_yet_in_effect(workspace, task))


def delete(workspace: Workspace, request: OnTask) -> Document:
    """Remove a task from every list. Its text stays in the log's history."""
    require_person(workspace, "delete a task")
    task = record(workspace, idle_task(workspace, request.id), e.Deleted())
    note = "Its text stays in the history of the log, here and wherever that was pushed."
    if workspace.store.board.entry(task.key):
        note += " Its entry is still in the queue file, so remove that too."
    return current(workspace, task, note)


class Prune(Request, kw_only=True):
    """The request of `prune`."""

    dry_run: Annotated[bool, doc("Only say which tasks would go.")] = False


def prune(workspace: Workspace, request: Prune) -> Document:
    """Delete every completed task."""
    cards, _ = workspace.store.board.page(["completed"], {}, True, 0, 0)
    keys = [card.task.key for card in cards if not card.task.frozen]
    for start in range(0, 0 if request.dry_run else len(keys), 10_000):
        intents = dict.fromkeys(
            keys[start : start + 10_000], lambda task: [e.Deleted()] if task.landing else []
        )
        transact(workspace, intents)
    verb = "Would delete" if request.dry_run else "Deleted"
    return {"ids": [card.task.id for card in cards], "message": f"{verb} {len(keys)} completed task(s)."}


class Reopen(OnTask, kw_only=True):
    """The request of `reopen`."""

    reason: Annotated[str, doc("Why it has to be done again.")] = ""


def reopen(workspace: Workspace, request: Reopen) -> Document:
    """Start a completed, abandoned or deleted task afresh."""
    require_person(workspace, "reopen a task")
    store = workspace.store
    namesakes = store.index.tasks_with_id(request.id)
    only_deleted = namesakes and not any(card.task.id == request.id for card in store.board.named(request.id))
    task = namesakes[0] if only_deleted else find(workspace, request.id).task
    if (
        not task.announced
    ):  # The lease of a clone that died halfway through its landing must not hold this up.
        task = task if only_deleted else idle_task(workspace, request.id)
        require(workspace, task, "reopen")
    task = record(workspace, task, e.Reopened(_after_landing(workspace, task), request.reason))
    workspace.sources.read()
    return current(workspace, task)


def _after_landing(workspace: Workspace, task: Task) -> str:
    """Only what comes after this commit counts. The local branch may not have the last landing yet."""
    repository, landing = workspace.repository, task.landing
    tips = list(map(repository.resolve, workspace.places_of(workspace.target_of(task))))
    if not landing:
        return tips[0]
    if not is_landed_here(workspace, task):
        return landing.commit
    return next((tip for tip in tips if tip and repository.is_ancestor(landing.commit, tip)), tips[0])


def checked_title(title: str) -> str:
    line = " ".join(title.split())
    if not line or len(line) > MAX_TITLE:
        raise UsageError(f"a title takes 1 to {MAX_TITLE:,} characters; put the rest in the description")
    return line


def _blockers(workspace: Workspace, names: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(find(workspace, name).task.id for name in names if name))


def _refuse_cycle(workspace: Workspace, id: str, blockers: tuple[str, ...]) -> None:
    seen, stack = set(blockers), list(blockers)
    while stack:
        name = stack.pop()
        if name == id:
            raise GrindError(f"{id} would wait for itself, directly or through its blockers")
        for card in workspace.store.board.named(name):
            if card.task.id == name and card.task.is_open:
                stack += set(card.task.definition.blocked_by) - seen
                seen.update(card.task.definition.blocked_by)
