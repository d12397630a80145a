"""`merge`: the landing train, called by hand."""

import shlex
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from gitstate.actions.completion import find_landing
from gitstate.actions.facts import gather
from gitstate.actions.gone import gone
from gitstate.actions.guards import require_person
from gitstate.actions.outside import hand_over
from gitstate.actions.transact import complete, record
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.model import events as e
from gitstate.model import guidance
from gitstate.model.apply import apply
from gitstate.model.decide import Decision, Land, Policy, Wait, decide
from gitstate.model.redaction import MASK
from gitstate.model.task import FIXES, Task
from gitstate.model.wait_reasons import why_not
from gitstate.model.workflow import AT_GATE
from gitstate.runner.landing.ways import way_to_land
from gitstate.sources.queue_files import is_queue_file


def mergeable(workspace: Workspace) -> list[Task]:
    """Every task that is ready to land here, or will be once others among them have. Blockers come first."""
    cards, _ = workspace.store.board.page(["merge"], {}, False, 0, 0)
    policy = Policy(workspace.target, way_to_land(workspace.settings).destination.lands)
    left = [task for task, _ in cards if workspace.target_of(task) == workspace.target]
    order: list[Task] = []
    while ready := [x for x in left if isinstance(_decide(workspace, x, policy, order), Land)]:
        order += _apart_first(workspace, ready)
        if policy.lands == "request":  # An open request releases no dependant.
            break
        taken = {task.key for task in ready}
        left = [task for task in left if task.key not in taken and task.definition.blocked_by]
    return order


def _apart_first(workspace: Workspace, tasks: Sequence[Task]) -> list[Task]:
    """Those that share the fewest files come first."""
    paths = {
        task.key: {
            path
            for path in workspace.repository.changed_paths(task.change.base, task.change.commit)
            if not is_queue_file(path)
        }
        for task in tasks
        if task.change
    }
    sharers = Counter(path for changed in paths.values() for path in changed)
    return sorted(tasks, key=lambda task: (sum(sharers[path] - 1 for path in paths[task.key]), task.id))


def check_mergeable(workspace: Workspace, task: Task, *, force: bool, among: Sequence[Task] = ()) -> None:
    """Raises `GrindError` unless the task may be merged. `among` are the tasks that are merged with it."""
    if force:
        require_person(workspace, "force a merge")
    if task.untrusted or (
        task.state != "merge"
        and not (force and (task.state in AT_GATE or _is_rejected(task)) and not task.needs_commit())
    ):
        offered = guidance.persons_commands(task) or guidance.commands(task, workspace.target_of(task))
        refusal = (
            f"{task.id} is in {task.state}, so it cannot be merged{'. Accepted now:' if offered else ''}"
        )
        raise GrindError("\n  ".join((refusal, *offered)))
    if not workspace.has_work(task):
        redo = f"git grind run {shlex.quote(task.id)}"
        raise GrindError(
            f"the work on {task.id} is in another clone; merge it there, or do it again here: {redo}"
        )
    policy = Policy(named=frozenset([task.key]), force=force, is_merge=True)
    decision = _decide(workspace, task, policy, among)
    if isinstance(decision, Wait) and not _is_rejected(task):
        raise GrindError(f"{task.id} cannot be merged now: {why_not(task, decision)}")


def _decide(workspace: Workspace, task: Task, policy: Policy, ahead: Sequence[Task]) -> Decision:
    """As for the run that `merge` starts, to which a person who has finished the work gives it."""
    facts = gather(workspace, replace(task, claim=None) if task.outside_claim else task, policy)
    if facts.blockers and facts.blockers.keys() <= {other.id for other in ahead}:
        facts = replace(facts, blockers={})
    return decide(facts, policy)


def unland(workspace: Workspace, task: Task, *, force: bool, dry_run: bool) -> Task:
    """Opens a task whose landing is gone, with the commit and the evidence that it landed with."""
    require_person(workspace, "land again what was taken off the target")
    if not (task.change and task.change.commit and workspace.repository.resolve(task.change.commit)):
        redo = guidance.command_line(task, "reopen")
        raise GrindError(f"this clone has no record of the work on {task.id}; to do it again: {redo}")
    for blocker in () if force else gone(workspace, task.target).values():
        if blocker.id in task.definition.blocked_by:
            first = guidance.land_again_command(blocker)
            raise GrindError(f"{task.id} waits for {blocker.id}, which is gone too. First: {first}")
    event = e.Unlanded(workspace.repository.tip(task.target))
    check_mergeable(workspace, opened := apply(task, event), force=force)
    return opened if dry_run else record(workspace, task, event)


def overrule(workspace: Workspace, task: Task) -> Task:
    """Brings work that a reviewer has rejected back to its gate, for `--force` to go round."""
    if not (_is_rejected(task) and task.change):
        return task
    unblocked = [e.Unblocked("a person overruled the review", 1)] if task.block else []
    rework = [e.SliceDropped(id, True) for id in task.slices.pending]
    return record(workspace, task, *rework, *unblocked, e.Revised(task.change))


def _is_rejected(task: Task) -> bool:
    gate = task.block.loop if task.block else FIXES.get(task.state)
    return gate in ("agent_review", "human_review")


def recorded_check(workspace: Workspace, tasks: Sequence[Task]) -> str:
    """The verify command of the runs that did the work, unless the settings decide."""
    if workspace.settings.verify_command or not workspace.settings.verify:
        return ""
    commands = {gate.command for task in tasks if (gate := task.runner_gates.get("verification"))}
    if len(commands) > 1:
        raise GrindError(
            "they were verified by different commands; merge each by id, or give --verify-command"
        )
    command = "".join(commands)
    if MASK in command:
        raise GrindError("its verify command held a credential, so it was not kept; give --verify-command")
    return command


def record_only(workspace: Workspace, task: Task, *, force: bool) -> Task:
    """Completes a task whose change reached the target some other way."""
    target = workspace.target_of(task)
    commit = find_landing(workspace, task, target)
    if not commit and not force:
        raise GrindError(
            f"git does not show the change of {task.id} on {target}; add --force to record it all the same"
        )
    if not commit:
        require_person(workspace, "record a merge that git does not show")
    return complete(
        workspace, [(task, commit or workspace.repository.tip(target))], target, unproven=not commit
    )[0]


def give_to_runner(workspace: Workspace, tasks: Sequence[Task]) -> list[Task]:
    return [
        hand_over(workspace, task, e.Released())
        if workspace.branch_tip(task)
        else record(workspace, task, e.Released())
        if task.outside_claim
        else task
        for task in tasks
    ]
