"""Git hooks. They only prompt us to look at git: without them, the next command finds the same."""

from gitstate.actions.hooks.installation import missing_hooks
from gitstate.actions.workspace import Workspace

__all__ = ["install", "missing_hooks", "uninstall"]


def install(workspace: Workspace, *, force: bool = False) -> list[str]:
    """Returns what to tell the user. `force` also edits hooks that are tracked or shared."""
    from gitstate.actions.hooks import installing  # `status` imports this package, and needs none of it.

    with workspace.store.locked():
        return installing.install(workspace.repository, force)


def uninstall(workspace: Workspace) -> list[str]:
    """Returns what to tell the user."""
    from gitstate.actions.hooks import installing

    with workspace.store.locked():
        return installing.uninstall(workspace.repository)
