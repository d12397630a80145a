"""Making the change that undoes a landed task. It is a task of its own, and lands as any other does."""

import os
from functools import partial

from gitstate.actions.tasks import MAX_TITLE
from gitstate.actions.transact import log_new, record
from gitstate.actions.undoing import Span
from gitstate.errors import GrindError
from gitstate.model import events as e
from gitstate.model.messages import MAX_SUMMARY
from gitstate.model.names import slug
from gitstate.model.task import REVERT, Task
from gitstate.model.text import flat
from gitstate.model.values import Change, Claim, Definition, Gate, Review
from gitstate.runner.context import Run
from gitstate.runner.job import Job
from gitstate.runner.landing import transplant
from gitstate.runner.worktrees.recovery import recover
from gitstate.runner.worktrees.slot import Slot
from gitstate.runner.worktrees.slots import open_slot, take_slots
from gitstate.store.work import save_work


def make_revert(run: Run, landed: Task, span: Span, reason: str) -> Task:
    """Makes the task that undoes a landed one, ready to be verified. Nothing is logged if it conflicts.

    The person's order counts as their approval of this very change, so any edit to it waits for them.
    """
    workspace, tip, key = run.workspace, run.target.tip(), os.urandom(8).hex()
    title = f'Revert "{landed.definition.title[: MAX_TITLE - 10]}"'
    description = f"Undo the task {landed.id}, which landed as {span.landed_as}.\n\n{reason}".strip()
    definition = Definition(title, description, "P0", labels=_labels(landed))
    id = f"{slug(f'revert {landed.id}')}-{key[:6]}"
    job = Job(run, Task(key, id, "implement", definition))
    recover(run)
    with open_slot(run, take_slots(run, 1)[0]) as slot:
        change = _commit_reversal(slot, job, landed, span, reason)
    person = run.repository.identity.name
    events = (
        e.Claimed(Claim(person), run.config.target, tip),
        e.Implemented(change, {"human_review": Gate(run.settings.max_rework_attempts)}),
        e.Reviewed(Review("human", True, person, reason, change=change.id)),
        e.Released(),
    )
    with run.store.locked():  # No runner may see it before it has its change.
        for earlier in _unlanded_reverts(run, landed):
            record(workspace, earlier, e.Abandoned(f"{id} has taken its place"))
        task = log_new(workspace, [e.Created(id, definition, "idea", tip, task=key)])[key]
        work = job.work_of(change)
        return record(
            workspace,
            task,
            e.Promoted(ready=True),
            *events,
            companions=lambda _: [save_work(run.store, key, *work)],
        )


def _commit_reversal(slot: Slot, job: Job, landed: Task, span: Span, reason: str) -> Change:
    """Queue files stay as they are: a revert revives no entry."""
    run, tip = job.run, job.run.target.tip()
    with run.store.locked():
        tree = run.repository.resolve(f"{span.before}^{{tree}}")
        reversal = run.store.objects.write("revert", {"work": job.task.key}, [span.after], tree)
    run.store.spent.add([reversal])
    slot.reset(tip)
    is_queue_file = partial(run.workspace.queue.includes, task=landed)
    conflicts = [path for path in slot.worktree.apply(reversal) if not is_queue_file(path)]
    if conflicts:
        raise GrindError(
            f"{landed.id} cannot be reverted as it is, since later commits changed the same parts of "
            f"{', '.join(conflicts[:10])}. Revert those first, or do it by hand: "
            f"git revert {span.landed_as[:12]}"
        )
    queue_files = list(filter(is_queue_file, run.repository.changed_paths(span.before, span.after)))
    if queue_files:
        slot.worktree.git.run("--literal-pathspecs", "reset", "--quiet", tip, "--", *queue_files)
    transplant.commit_staged(slot, transplant.with_trailers(job, _message(run, landed, span, reason)))
    change = transplant.describe(job, tip, slot.head(), slot.head(), "empty")
    if change.no_change:
        raise GrindError(f"nothing of {landed.id} is left on {run.config.target} to revert")
    return change


def _message(run: Run, landed: Task, span: Span, reason: str) -> str:
    """With git's own sentence, by which git grind and other tools know a revert."""
    undone = flat(run.repository.message(span.landed_as).partition("\n")[0])
    if run.repository.resolve(f"{span.after}^") != span.before:  # The last commit's subject is of one part.
        undone = flat(landed.definition.title)
    subject = f"revert: {undone.lower()[:MAX_SUMMARY]}" if run.config.conventional else f'Revert "{undone}"'
    return "\n\n".join(filter(None, (subject, reason, f"This reverts commit {span.landed_as}.")))


def _labels(landed: Task) -> dict[str, str]:
    return REVERT | {"reverts": landed.id}


def _unlanded_reverts(run: Run, landed: Task) -> list[Task]:
    tasks = [card.task for card in run.store.board.page((), _labels(landed), False, 0, 0)[0]]
    for task in tasks:
        if task.pull_request or run.workspace.lease_on(task.key):
            raise GrindError(f"{task.id} is reverting it already. See: git grind get {task.id}")
    return tasks
