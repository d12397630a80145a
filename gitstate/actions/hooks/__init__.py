"""Git hooks. They only prompt us to look at git: without them, the next command finds the same."""

from contextlib import suppress

from gitstate.actions.hooks.installation import (
    has_older_scripts,
    hooks_folder,
    missing_hooks,
    pushes_too_early,
)
from gitstate.actions.workspace import Workspace

__all__ = ["install", "missing_hooks", "uninstall", "update"]


def install(workspace: Workspace, *, force: bool = False) -> list[str]:
    """Installs the hooks, and returns what to tell the user. `force` also edits tracked or shared ones."""
    from gitstate.actions.hooks import installing  # `status` imports this package, and needs none of it.

    with workspace.store.locked():
        return installing.install(workspace.repository, force)


def update(workspace: Workspace) -> None:
    """Brings a pre-push hook of ours up to date. It installs nothing new."""
    with suppress(OSError):  # Such a hook pushes nothing, and `status` says how to put it back.
        folder = hooks_folder(workspace.repository)
        if pushes_too_early(folder) or has_older_scripts(folder):
            from gitstate.actions.hooks import installing

            with workspace.store.locked():
                installing.update(workspace.repository)


def uninstall(workspace: Workspace) -> list[str]:
    """Removes the hooks, and returns what to tell the user."""
    from gitstate.actions.hooks import installing

    with workspace.store.locked():
        return installing.uninstall(workspace.repository)
