"""Reading tasks."""

from typing import Annotated

from gitstate.actions.envelope import Document, current, envelope
from gitstate.actions.facts import gather
from gitstate.actions.gone import gone
from gitstate.actions.lookup import find
from gitstate.actions.requests import Count, OnTask, Request, doc
from gitstate.actions.workspace import Workspace
from gitstate.model import guidance, schedule
from gitstate.model.decide import Wait, decide
from gitstate.model.task import Task
from gitstate.model.values import State


def get(workspace: Workspace, request: OnTask) -> Document:
    """Show a task, its history and what to do next."""
    return envelope(workspace, find(workspace, request.id))


class Listing(Request, kw_only=True):
    """The request of `list`: which tasks, and which page of them."""

    states: Annotated[list[State], doc("Only tasks in this state.")] = []
    labels: Annotated[dict[str, str], doc("Only tasks with this label.")] = {}
    tags: Annotated[list[str], doc("Only tasks with this tag.")] = []
    all: Annotated[bool, doc("Finished tasks too.")] = False
    limit: Annotated[Count, doc("Tasks on a page; 0 for all.")] = 50
    offset: Annotated[Count, doc("Tasks to skip.")] = 0


def list_tasks(workspace: Workspace, request: Listing) -> Document:
    """List open tasks in the order of work."""
    board = workspace.store.board
    cards, total = board.page(
        request.states, request.labels, request.all, request.limit, request.offset, request.tags
    )
    targets = {card.task.landing.target for card in cards if card.task.landing}
    lost = {key for target in targets for key in gone(workspace, target)}
    tasks = [envelope(workspace, card, with_history=False, gone=card.task.key in lost) for card in cards]
    return {
        "tasks": tasks,
        "total": total,
        "limit": request.limit,
        "offset": request.offset,
        "notices": notices(workspace),
    }


class Next(Request, kw_only=True):
    """The request of `next`."""

    claim: Annotated[bool, doc("Claim it, so that runners and other agents leave it to you.")] = False


def next_task(workspace: Workspace, request: Next) -> Document:
    """Show the task that should be worked next."""
    with workspace.store.locked():
        for task in workspace.store.board.ready():
            if isinstance(decide(gather(workspace, task)), Wait):
                continue
            if request.claim:
                from gitstate.actions.claims import take

                task = take(workspace, task)
            return current(workspace, task)
    held = [f"{card.task.id}: {card.hold}" for card in workspace.store.board.held(10)]
    message = "\n".join(("No task is ready.", *held, *notices(workspace)))
    return {
        "task": None,
        "state": None,
        "instruction": {"state": None, "action": "wait"},
        "message": message,
        "commands": [],
    }


def dead_ends(workspace: Workspace, *, thorough: bool = False) -> list[schedule.DeadEnd]:
    """The search takes in every dependency, so a read makes it only once no task is ready."""
    board = workspace.store.board
    return schedule.dead_ends(board.waits()) if thorough or next(board.ready(), None) is None else []


def notices(workspace: Workspace, *, thorough: bool = False) -> list[str]:
    lost = [f"{task.id}: {guidance.describe_gone(task)}" for task in gone(workspace).values()]
    stuck = [str(end) for end in dead_ends(workspace, thorough=thorough)]
    return state_notices(workspace) + lost[:20] + stuck[:20]


def state_notices(workspace: Workspace) -> list[str]:
    """What a user should know about the queue files and the log."""
    store = workspace.store
    lingering = store.board.finished_entries()
    lost = gone(workspace) if lingering else {}
    lingering = [task for task in lingering if task.key not in lost]
    unpulled = _unpulled(workspace, lingering)
    finished = [
        f"{task.definition.title} ({task.id}) is still in the queue file, but was "
        f"{'deleted' if task.deleted else task.state} on {guidance.day(task.updated_at)}. "
        f"Remove the entry, or to run it again: {guidance.command_line(task, 'reopen')}"
        for task in lingering
        if task.key not in unpulled
    ]
    if unpulled:
        finished.append(
            f"{len(unpulled)} task(s) landed in commits that {workspace.queue.branch} here lacks. "
            "Once those are pushed: git pull"
        )
    damaged = [
        f"log commit {id[:12]} {problem}, and is ignored" for id, problem in store.index.damaged().items()
    ]
    strangers = [
        f"events signed by {signer.name} are not applied. To trust that key: "
        f"git grind trust add {signer.fingerprint}"
        for signer in store.index.signers()
        if not signer.trusted
    ]
    if newer := store.index.unreadable_tasks():
        damaged.insert(0, f"{newer} task(s) were created by a newer git grind; upgrade to see them")
    unread = [notice.text for notice in workspace.sources.notices()]
    return unread + finished + damaged[:20] + strangers[:20]


def _unpulled(workspace: Workspace, finished: list[Task]) -> set[str]:
    """The keys of those that landed on this branch in commits that it lacks."""
    repository, branch = workspace.repository, workspace.queue.branch
    landed = {task.key: task.landing.commit for task in finished if task.landing and task.target == branch}
    if not (landed and workspace.settings.remote and repository.tip(branch)):
        return set()
    known = set(filter(repository.resolve, landed.values()))
    beyond = set(repository.unreached(known, repository.tip(branch)))
    return {key for key, commit in landed.items() if commit not in known or commit in beyond}
