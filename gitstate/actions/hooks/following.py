"""What a hook does after a commit, merge or rebase."""

from gitstate.actions.settle import refresh
from gitstate.actions.workspace import Workspace
from gitstate.model.task import Task


def follow(workspace: Workspace) -> list[str]:
    """Catches up with git, and says what that did to work in progress."""
    store = workspace.store
    store.refresh()
    before = store.board.started()
    refresh(workspace)
    now = [(task.state, store.task(task.key)) for task in before]
    return [_describe_state(task) for state, task in now if task.state != state]


def _describe_state(task: Task) -> str:
    if task.landing and task.landing.bypassed:
        return f"{task.id} is completed. It bypassed: {', '.join(task.landing.bypassed)}."
    return f"{task.id} is now in {task.state}." if task.is_open else f"{task.id} is {task.state}."
