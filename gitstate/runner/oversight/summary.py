"""How a run went, and what to do next."""

import time
from collections.abc import Sequence

import msgspec

from gitstate.actions.envelope import Document, landed_subject, what_was_said
from gitstate.actions.facts import gather
from gitstate.actions.queries import notices
from gitstate.actions.settle import refresh
from gitstate.model import schedule
from gitstate.model.decide import Plan, Work, decide, task_overspent
from gitstate.model.guidance import NOT_MENDED, command_line
from gitstate.model.task import Task
from gitstate.model.time_use import RunTimes, may_have_waited
from gitstate.runner.context import Run
from gitstate.runner.control import Ending
from gitstate.runner.oversight.next_command import next_command
from gitstate.sources.queue_files import FILE_NAME
from gitstate.store.board import Card
from gitstate.views.overview import need, waiting_item
from gitstate.views.proposals import is_proposal, proposals
from gitstate.views.time_spent import keep, time_spent, waited_for_people
from gitstate.wording import counted

SHOWN = 20


def summarise(run: Run, named: Sequence[Task]) -> Document:
    workspace, board, tally = run.workspace, run.store.board, run.tally
    refresh(workspace)
    cards, remaining = board.page((), {}, False, SHOWN, 0)
    keys = dict.fromkeys((*tally.touched, *(task.key for task in named)))
    touched, independent = [], 0
    for card in filter(None, map(board.card, keys)):
        independent += not card.task.definition.blocked_by
        if card.task.is_open or may_have_waited(card.task):  # The rest may be thousands, and add nothing.
            touched.append(card)
    proposed = proposals(workspace, SHOWN)
    remaining -= proposed["proposals_total"]  # They are not work that is left until a person accepts them.
    left = {
        card.task.key: card
        for card in (*touched, *(() if named else cards))
        if card.task.is_open and not is_proposal(card.task)
    }
    waiting = [item for card in left.values() if (item := _waiting(run, card))["reason"]]
    ending = run.control.ending or _natural_ending(run, len(left) if named else remaining, bool(named))
    gave_up = any(
        card.task.block and card.task.block.loop and card.task.key in tally.touched for card in touched
    )
    names = [card.task.id for card in left.values()] if named else []
    unfinished = names if names or (remaining and not named) else None
    unpushed = run.repository.unpushed_count(run.config.target)
    times = _times(run, independent)
    if tally.sessions:
        keep(workspace, times)
    people = waited_for_people(workspace, (card.task for card in touched), int(times.started))
    return {
        "reason": ending.reason,
        "message": ending.text,
        "exit_code": ending.exit_code or (3 if gave_up else 0),
        "target": run.config.target,
        "landed": [
            {
                "id": task.id,
                "title": task.definition.title,
                "commit": task.landing.commit,
                "subject": landed_subject(workspace, task),
                **what_was_said(task),
            }
            for task in map(run.store.task, tally.landed)
            if task.landing
        ],
        "landed_earlier": tally.landed_earlier,
        "waiting": waiting,
        "held_by_the_ending": [card.task.id for card in left.values() if _is_held_by(ending, card.task)],
        **proposed,
        "remaining": remaining,
        "seconds": times.seconds,
        "time": time_spent([times], people),
        "sessions": tally.sessions,
        "verifications": tally.checks,
        "usage": msgspec.structs.asdict(run.meter.usage),
        "unpushed": unpushed,
        "notices": notices(workspace),
        "next": next_command(run, ending, waiting, unfinished, unpushed),
    }


def _is_held_by(ending: Ending, task: Task) -> bool:
    """Whether the run's last message says all that there is to say about why the task waits."""
    return bool(task.deferred) and ending.text.startswith(task.deferred.removesuffix(f", {NOT_MENDED}"))


def _times(run: Run, independent: int) -> RunTimes:
    config, settings = run.config, run.settings
    return RunTimes(
        run.control.started,
        round(time.time() - run.control.started, 3),
        dict(run.tally.seconds),
        len(run.tally.slots),
        config.checks if config.has_check_pool else 0,
        independent,
        settings.stack,
        0 if run.control.is_closed or config.is_merge else _beyond_stack(run),
        bool(settings.fallback),
    )


def _beyond_stack(run: Run) -> int:
    """Whoever has switched stacking off is not told to switch it on."""
    stack, policy = run.settings.stack, run.config.policy()

    def may_start(task: Task, depth: int) -> bool:
        facts = gather(run.workspace, task, policy, place=run.target.place, stack=depth)
        return isinstance(decide(facts, policy), Plan | Work)

    tasks = run.store.board.dependants_of_finished_work() if stack else []
    return sum(may_start(task, stack + 1) and not may_start(task, stack) for task in tasks)


def _waiting(run: Run, card: Card) -> Document:
    task, reason, command = card.task, card.hold or run.tally.passed_over.get(card.task.key), ""
    if task.deferred and task_overspent(run.config.policy(), task.usage):
        return waiting_item(task, task.deferred, "")  # The same run again would do nothing.
    if schedule.needs_a_person(task):
        return need(run.workspace, task)
    if task.state == "merge" and run.config.destination.lands == "nothing" and not card.hold:
        command = "git grind merge --all"
    elif task.outside_claim:
        reason = f"{reason}; to give it back to the runners: {command_line(task, 'release')}"
    return waiting_item(task, reason, command)


def _natural_ending(run: Run, remaining: int, named: bool) -> Ending:
    if run.control.winding_down:
        return run.control.winding_down
    if run.control.last_word and run.control.last_word[0] == run.target.tip():
        return run.control.last_word[1]
    if reason := run.stalls.stall():
        return Ending("stalled", f"The run has stalled: {reason}.", 1)
    if remaining:
        text = f"Nothing more can be worked now, with {counted(remaining, 'task')} left."
        return Ending("all_tasks_blocked", text + ("" if named else _other_work(run)))
    if named:
        return Ending("queue_empty", "The named tasks are finished.")
    if any(notice.fatal for notice in run.workspace.sources.notices()):
        return Ending(
            "queue_unreadable", "Part of the queue could not be read, so there may be work left.", 1
        )
    if other := _other_work(run):
        return Ending("queue_empty", f"The queue is empty.{other}")
    if label := run.settings.issue_label:
        return Ending("queue_empty", f"The queue is empty, and no issue labelled {label} is left to do.")
    if not run.workspace.queue.files and not run.store.board.counts():
        return Ending(
            "queue_empty", f"There is no {FILE_NAME} here. Write one, with a line such as: - [ ] Add a README"
        )
    return Ending("queue_empty", "The queue is empty.")


def _other_work(run: Run) -> str:
    """For a run that had nothing to do."""
    if run.tally.touched or run.config.is_merge:
        return ""
    from gitstate.actions.other_files import unread_work

    commands = unread_work(run.workspace)
    return "\n  ".join((" Other tools' files have tasks:", *commands)) if commands else ""
