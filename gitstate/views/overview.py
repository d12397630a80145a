"""What landed, what needs a person, and what it cost."""

import shlex
import time

import msgspec

from gitstate.actions.envelope import Document, is_landed_here, timestamp, what_was_said
from gitstate.actions.gone import gone
from gitstate.actions.hooks import missing_hooks
from gitstate.actions.landings import reverted
from gitstate.actions.queries import dead_ends, state_notices
from gitstate.actions.remote.unshared import unshared
from gitstate.actions.stacks import stands_on
from gitstate.actions.workspace import Workspace
from gitstate.model import guidance, schedule
from gitstate.model.task import Task
from gitstate.store.statistics import closed_count, landed_since, landed_tasks
from gitstate.views.activity import running
from gitstate.views.proposals import proposals
from gitstate.views.run_notices import run_notices

SHOWN = 8
_DAY = 24 * 3600


def overview(workspace: Workspace) -> Document:
    board = workspace.store.board
    waiting, waiting_count = board.needing_a_person(SHOWN)
    landed = landed_tasks(workspace.store.database, SHOWN)
    under_way, undone = running(workspace), reverted(workspace) if landed else []
    stuck = dead_ends(workspace)
    ready, to_land = idle_counts(workspace, under_way)
    undone_keys = {task.key for task, _ in undone}
    lost = gone(workspace) if landed else {}
    return {
        "target": workspace.target,
        "counts": board.counts(),
        "ready": ready,
        "to_land": to_land,
        "running": under_way,
        "stacked": _stacked(workspace, under_way),
        "landed": [
            _landed(task)
            | {"reverted": task.key in undone_keys, "gone": task.key in lost}
            | {"is_here": is_landed_here(workspace, task)}
            for task in landed
        ],
        "closed": closed_count(workspace.store.database),
        "last_day": landed_since(workspace.store.database, int(time.time()) - _DAY)._asdict(),
        "reverted": [
            _landed(task) | {"reverted_by": commit, "command": guidance.command_line(task, "reopen")}
            for task, commit in undone[:SHOWN]
        ],
        "reverted_total": len(undone),
        "gone": [
            _landed(task) | {"command": guidance.land_again_command(task)}
            for task in [*lost.values()][:SHOWN]
        ],
        "gone_total": len(lost),
        "needs_you": [need(workspace, card.task) for card in waiting]
        + [_stuck(workspace, end) for end in stuck[: SHOWN - len(waiting)]],
        "needs_you_total": waiting_count + len(stuck),
        **proposals(workspace, SHOWN),
        "usage": msgspec.structs.asdict(board.total_usage()),
        "notices": state_notices(workspace),
    }


def upkeep(workspace: Workspace) -> list[str]:
    """What this clone needs, each with its fix."""
    missing = missing_hooks(workspace)
    hooks = f"Git no longer runs our {', '.join(missing)} hook(s). Put them back: git grind hooks install"
    return [*run_notices(workspace), *unshared(workspace), *([hooks] if missing else [])]


def idle_counts(workspace: Workspace, under_way: list[Document]) -> tuple[int, int]:
    """How many tasks a free slot could start work on, and how many only wait to land."""
    to_land = _idle_count(workspace, under_way, "merge")
    return _idle_count(workspace, under_way) - to_land, to_land


def _idle_count(workspace: Workspace, under_way: list[Document], state: str = "") -> int:
    board = workspace.store.board
    cards = (board.card(row["key"]) for row in under_way if state in ("", row["state"]))
    return board.ready_count(state) - sum(not card.hold for card in cards if card)


def need(workspace: Workspace, task: Task) -> Document:
    """What a person is asked for, and the command that answers."""
    if task.block and not (task.block.loop or task.screened):
        reason, command = task.block.reason, [guidance.command_line(task, "answer", "<text>")]
    elif task.block:
        reason, command = task.block.reason, guidance.commands(task, workspace.target_of(task))[:1]
    elif task.withdrawn_from or task.clashes:
        reason, command = schedule.wait_reason(task, {}), [guidance.queue_add_command(task)]
    elif task.deferred:
        # Named, a task would be the one to mend a failing target, which is seldom what it is for.
        target_fails = task.deferred.endswith(guidance.NOT_MENDED)
        named = f" {shlex.quote(task.id)}" if task.state == "verify" and not target_fails else ""
        reason, command = (
            f"{task.deferred}. {guidance.MEND_THE_TARGET}" if target_fails else task.deferred,
            [f"git grind run{named}" + (" --land pull-request" if task.pull_request else "")],
        )
    elif task.awaits_slice_approval():
        reason, command = schedule.wait_reason(task, {}), guidance.commands(task, "")[:1]
    elif task.pull_request and task.awaits_pull_request():
        reason, command = "its pull request is open", [f"gh pr view {shlex.quote(task.pull_request.url)}"]
    elif task.is_handed_back():
        reason = f"its work is in {task.worktree}, for you to commit"
        command = [f"git -C {shlex.quote(task.worktree)} status"]
    elif task.awaits_rework_order():
        reason, command = "auto-fix is off", [guidance.command_line(task, "rework")]
        if task.screened:
            reason += f"; if the screen's findings are false: {guidance.command_line(task, 'approve')}"
    else:
        subject = "plan" if task.state == "specification_review" else "change"
        reason = f"its {subject} waits for approval; read it with: git grind get {shlex.quote(task.id)}"
        if task.has_weakened_check():
            reason = f"it passes only by weakening the check, so {reason}"
        command = [guidance.command_line(task, "approve", guidance.this_change(task))]
    return waiting_item(task, reason, "".join(command))


def waiting_item(task: Task, reason: str | None, command: str) -> Document:
    return {
        "id": task.id,
        "title": task.definition.title,
        "state": task.state,
        "reason": reason,
        "command": command,
        **what_was_said(task),
    }


def _stacked(workspace: Workspace, under_way: list[Document]) -> list[Document]:
    board = workspace.store.board
    held = (card.task for row in under_way if (card := board.card(row["key"])))
    tasks = {task.key: task for task in (*board.started_dependants(), *held)}
    return [
        {"id": task.id, "state": task.state, "stands_on": [footing._asdict() for footing in footings]}
        for task in tasks.values()
        if (footings := stands_on(workspace, task))
    ]


def _stuck(workspace: Workspace, end: schedule.DeadEnd) -> Document:
    task = workspace.store.board.named(end.id)[0].task
    return waiting_item(task, end.reason, end.command or guidance.command_line(task, "get"))


def _landed(task: Task) -> Document:
    assert task.landing
    landing = task.landing
    return {
        "id": task.id,
        "title": task.definition.title,
        "commit": landing.commit,
        "at": timestamp(landing.at),
        "cost_usd": task.usage.cost_usd,
        **what_was_said(task),
    }
