"""What work leaves behind, and how each kind may be removed."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from gitstate.actions.workspace import Workspace
from gitstate.model.task import Task

Status = Literal["clean", "dirty", "unmerged", "active", "current", "protected"]
"""`clean` is proven landed or saved. `dirty` and `unmerged` go only by force, and the others never."""


class Leftover(NamedTuple):
    """Something that work left behind, such as a worktree or a branch, and whether it is safe to remove."""

    kind: str
    name: str
    status: Status
    detail: str
    remove: Callable[[bool], None]
    """Is told whether it is forced. It looks again first, and raises `GrindError` if things have changed."""
    task: Task | None = None
    path: Path | None = None


def has_landed(workspace: Workspace, task: Task) -> bool:
    """Whether git shows the task on its target now. A landing can be reset away, or be on another machine."""
    landing, repository = task.landing, workspace.repository
    return bool(landing and repository.is_ancestor(landing.commit, repository.tip(landing.target)))
