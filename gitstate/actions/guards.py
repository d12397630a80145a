"""Refusals that several actions share."""

from gitstate.actions.lookup import find
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.model import guidance
from gitstate.model.apply import Refused
from gitstate.model.task import Task
from gitstate.model.workflow import reportable
from gitstate.store import refs


def idle_task(workspace: Workspace, name: str) -> Task:
    """Finds a task, and refuses if a runner is working on it."""
    task = find(workspace, name).task
    if lease := workspace.lease_on(task.key):
        raise GrindError(
            f"{task.id} is being worked by {lease.holder}; wait for it, or stop that run. "
            f"To keep it from landing meanwhile: git grind queue stop {task.id}"
        )
    return task


def not_yet_in_effect(workspace: Workspace, task: Task) -> str:
    """What to add once a task was stopped here, if another machine might still land it.

    A lease of this clone's is no proof against that: it may have expired, or its run may yet die.
    """
    if not workspace.settings.remote:
        return ""
    lease = workspace.lease_on(task.key)
    if lease and not workspace.leases.is_local(lease):
        return (
            f"This is not yet in effect: {lease.holder} has the task, and may land it before it hears. "
            "Tell it now: git grind sync"
        )
    return "This is not yet in effect on other machines. Tell them: git grind sync"


def require(workspace: Workspace, task: Task, command: str, *, verb: str = "") -> None:
    """Refuses a command that the task does not accept now. `verb` is a person's own word for it."""
    if task.untrusted:
        raise Refused(
            f"{task.id} was started by an unknown key. Claim it, or: git grind trust add {task.untrusted}"
        )
    if task.frozen:
        raise Refused(f"{task.id} is left alone: {task.frozen}")
    if all(row.command != command for row in reportable(task)):
        if verb:
            way_on = [*guidance.persons_commands(task), guidance.command_line(task, "get")][0]
            raise Refused(f"{task.id} is in {task.state}, so there is nothing to {verb}. Next: {way_on}")
        offered = guidance.persons_commands(task) or guidance.commands(task, workspace.target_of(task))
        lines = offered or [guidance.command_line(task, "abandoned" if task.is_open else "reopen")]
        raise Refused(
            "\n  ".join(
                (f"{task.id} is in {task.state}, where '{command}' is not accepted. Accepted now:", *lines)
            )
        )


def require_person(workspace: Workspace, what: str) -> None:
    if is_in_session(workspace):
        raise Refused(f"only a person can {what}; this is a session that git grind started")


def may_queue_work(workspace: Workspace) -> bool:
    """Whether the caller may add tasks that runners will take.

    A session may not, unless it is a sweep or the settings let it.
    """
    is_sweep = workspace.repository.environ.get("GRIND_ROLE") == "sweep"
    return is_sweep or not is_in_session(workspace) or workspace.settings.follow_ups == "run"


def is_in_session(workspace: Workspace) -> bool:
    """Whether this command was started from an agent's session.

    A session can unset its variables, but its processes still descend from a runner.
    """
    in_session = "GRIND_TASK" in workspace.repository.environ
    if not in_session and any(ref.startswith(refs.SLOT_LOCKS) for ref in workspace.store.refs):
        import psutil

        runners = {
            lease.pid
            for _, lease in workspace.leases.live(refs.SLOT_LOCKS)
            if workspace.leases.is_local(lease)
        }
        in_session = any(parent.pid in runners for parent in psutil.Process().parents())
    return in_session
