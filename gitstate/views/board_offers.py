"""What a person can do with a task on the board, and what follows once they have."""

from typing import NamedTuple

from gitstate.actions import seen
from gitstate.actions.entries import can_move
from gitstate.actions.last_run import last_run
from gitstate.actions.steering import Runs
from gitstate.actions.workspace import Workspace
from gitstate.model import schedule
from gitstate.model.task import FIXES, Task
from gitstate.model.workflow import find_row
from gitstate.store import refs
from gitstate.store.board import Card
from gitstate.views.board_view import Row


class RunOffer(NamedTuple):
    """The run that the board would start: one like this clone's last."""

    command: str
    """Empty if there has been none."""
    land: str
    """Where finished work goes. A merge or a revert from the board goes there too."""
    seen: str


def run_offer(workspace: Workspace, runs: Runs) -> RunOffer:
    last = last_run(workspace)
    command = workspace.store.redact(last.describe()) if last else ""
    land = (last.variables | last.flags).get("land") if last else None
    return RunOffer(command, land or workspace.settings.land, seen.of_start(runs, command))


def offers(row: Row) -> list[str]:
    """The commands that would be accepted now. The board shows a control for each."""
    task, source = row.task, row.task.definition.source
    if task.untrusted or task.frozen:
        return []
    is_idle, is_landed = not row.work, task.state == "completed"
    is_undone = bool(row.reverted_by or row.is_gone)
    can_land = task.state == "merge" and not (task.awaits_pull_request() or task.held)
    applies = {
        "approve": is_idle and bool(to_approve(task)),
        "answer": is_idle and bool(task.block),
        "accept": task.state == "idea",
        "merge": (is_idle and can_land) or (row.is_gone and not task.needs_commit()),
        "reject": is_idle and (task.state in ("idea", "human_review", "merge") or to_approve(task) == "plan"),
        "edit": is_idle and task.is_open and (not source or can_move(source)),
        "queue stop": task.is_open and task.state != "idea" and not task.held,
        "queue add": task.is_open
        and task.state != "idea"
        and bool(task.held or task.withdrawn_from or task.clashes),
        "abandoned": task.is_open and task.state != "idea",
        "revert": is_landed and not (is_undone or task.closed_because),
        "reopen": not task.is_open and (is_undone or not is_landed or bool(task.closed_because)),
    }
    return [command for command, holds in applies.items() if holds]


def to_approve(task: Task) -> str:
    """What `approve` would be about: findings, a slice, a plan, a change or nothing."""
    if task.screened and find_row(task, "findings_waived"):
        return "findings"
    if task.state == "implement" and task.slices.unapproved:
        return "slice"
    if find_row(task, "specification_human_approved"):
        return "plan"
    return "change" if task.state == "human_review" else ""


def what_happens_next(workspace: Workspace, card: Card, runs: Runs) -> tuple[str, bool]:
    """In a sentence or two, and whether it takes a run that nobody has started."""
    task, lease = card.task, workspace.lease_on(card.task.key)
    if lease and not workspace.leases.is_local(lease):
        return f"{lease.holder} has the task, and may land it before it hears of this.", False
    if not task.is_open:
        return "No run takes it, unless you open it again.", False
    if task.held:
        return "No run takes it, and it does not land, until you let it go.", False
    if schedule.needs_a_person(task):
        return "It waits for you.", False
    if card.hold:
        return f"It cannot go on yet: {card.hold.rstrip('.')}.", False
    step = "It is in the queue."
    if task.state == "merge":
        step = "It waits to land."
        if run_offer(workspace, runs).land == "none":
            return f"{step} Your runs land nothing, so merge it when you are ready.", False
    elif task.state in FIXES or (task.state == "specify" and task.specification_reviews):
        step = "An agent will be told what you said, and try again."
    if runs.is_paused:
        return f"{step} Runs are paused until you continue them.", False
    if runs.is_stopping:
        return f"{step} The run is stopping, so it waits for the next.", False
    if runs.is_here and _is_left_out(workspace, task, runs):
        return f"{step} The live run was given other tasks or tags, so it waits for another run.", False
    if runs.is_here:
        return f"{step} A run is live, and takes it from here.", False
    if runs.hosts and task.created_at:
        return f"{step} No run is going on here. One on {min(runs.hosts.values())} may take it.", True
    return f"{step} No run is going on to take it.", True


def _is_left_out(workspace: Workspace, task: Task, runs: Runs) -> bool:
    """Whether each live run of this clone was given named tasks or tags that the task is not among."""
    store, tags = workspace.store, {tag.lower() for tag in task.definition.tags}
    payloads = (
        store.objects.read(id).payload for ref, id in list(store.refs.items()) if ref.startswith(refs.RUNS)
    )
    saved = [payload["run"] for payload in payloads if payload and "run" in payload]
    takes = []
    for run in (run for run in saved if run["process"] in runs.hosts):
        wanted = {tag.strip().lower() for tag in run["settings"].get("tag", "").split(",")} - {""}
        takes.append(task.key in run["tasks"] if run["tasks"] else not wanted or bool(wanted & tags))
    return bool(takes) and not any(takes)
