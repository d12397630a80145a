"""What landed, what needs a person, and what it cost."""

import re
import shlex

import msgspec

from gitstate.actions.envelope import Document, is_landed_here, landed_subject, timestamp, what_was_said
from gitstate.actions.hooks import missing_hooks
from gitstate.actions.queries import state_notices
from gitstate.actions.remote.unshared import unshared
from gitstate.actions.stacks import stands_on
from gitstate.actions.workspace import Workspace
from gitstate.model import guidance, schedule
from gitstate.model.task import Task
from gitstate.store import search
from gitstate.store.statistics import landed_tasks
from gitstate.views.figures import Figures, read_figures
from gitstate.views.proposals import proposals
from gitstate.views.run_notices import run_notices

SHOWN = 8
READ_IT = "; read it with: git grind get "


def overview(workspace: Workspace) -> Document:
    store, figures = workspace.store, read_figures(workspace)
    under_way = list(figures.running.values())
    return {
        "target": workspace.target,
        "counts": figures.counts,
        "ready": figures.ready,
        "to_land": figures.to_land,
        "running": under_way,
        "stacked": _stacked(workspace, under_way),
        "landed": [
            _landed(task)
            | {"reverted": task.key in figures.reverted, "gone": task.key in figures.gone}
            | {"is_here": is_landed_here(workspace, task), "subject": landed_subject(workspace, task)}
            for task in landed_tasks(store.database, SHOWN)
        ],
        "landed_total": figures.landed,
        "closed": figures.closed,
        "last_day": figures.last_day._asdict(),
        "reverted": [
            _landed(task)
            | {"reverted_by": figures.reverted[task.key], "command": guidance.command_line(task, "reopen")}
            for task in map(store.task, [*figures.reverted][:SHOWN])
        ],
        "reverted_total": len(figures.reverted),
        "gone": [
            _landed(task) | {"command": guidance.land_again_command(task)}
            for task in [*figures.gone.values()][:SHOWN]
        ],
        "gone_total": len(figures.gone),
        "needs_you": [
            asked_of_a_person(workspace, figures, card.task)
            for card in search.cards(store.database, figures.needs_you[:SHOWN])
        ],
        "needs_you_total": len(figures.needs_you),
        **proposals(workspace, SHOWN),
        "usage": msgspec.structs.asdict(figures.usage),
        "notices": state_notices(workspace),
    }


def upkeep(workspace: Workspace) -> list[str]:
    """What this clone needs, each with its fix."""
    missing = missing_hooks(workspace)
    hooks = f"Git no longer runs our {', '.join(missing)} hook(s). Put them back: git grind hooks install"
    return [*run_notices(workspace), *unshared(workspace), *([hooks] if missing else [])]


def asked_of_a_person(workspace: Workspace, figures: Figures, task: Task) -> Document:
    """For one of the tasks that the figures say need a person."""
    end = figures.stuck.get(task.key)
    if end is None:
        return need(workspace, task)
    return waiting_item(task, end.reason, end.command or guidance.command_line(task, "get"))


def need(workspace: Workspace, task: Task) -> Document:
    """What a person is asked for, and the command that answers."""
    if task.block:
        reason, command = task.block.reason, guidance.persons_commands(task)[:1]
    elif task.withdrawn_from or task.clashes:
        reason, command = schedule.wait_reason(task, {}), [guidance.queue_add_command(task)]
    elif guidance.REFUSED_THE_PUSH in task.deferred and not task.pull_request:
        reason, command = task.deferred, [guidance.after_a_refused_push(task.deferred)]
    elif task.deferred:
        # Named, a task would be the one to mend a failing target, which is seldom what it is for.
        target_fails = task.deferred.endswith(guidance.NOT_MENDED)
        named = f" {shlex.quote(task.id)}" if task.state == "verify" and not target_fails else ""
        reason, command = (
            f"{task.deferred}. {guidance.MEND_THE_TARGET}" if target_fails else task.deferred,
            [f"git grind run{named}" + (" --land pull-request" if task.pull_request else "")],
        )
    elif task.awaits_slice_approval():
        reason, command = schedule.wait_reason(task, {}), guidance.persons_commands(task)[:1]
    elif task.pull_request and task.awaits_pull_request():
        url = task.pull_request.url
        viewer = "git web--browse" if re.search(r"/pulls/\d+$", url) else "gh pr view"  # Gitea, or GitHub.
        reason, command = "its pull request is open", [f"{viewer} {shlex.quote(url)}"]
    elif task.is_handed_back():
        reason = f"its work is in {task.worktree}, for you to commit"
        command = [f"git -C {shlex.quote(task.worktree)} status"]
    elif task.awaits_rework_order():
        reason, command = "auto-fix is off", [guidance.command_line(task, "rework")]
        if task.screened:
            reason += f"; if the screen's findings are false: {guidance.command_line(task, 'approve')}"
    else:
        subject = "plan" if task.state == "specification_review" else "change"
        reason = f"its {subject} waits for approval{READ_IT}{shlex.quote(task.id)}"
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
