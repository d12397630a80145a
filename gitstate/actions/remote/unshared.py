"""Whether the remote has our state. Kept apart so that `status` imports no transport."""

from gitstate.actions.workspace import Workspace
from gitstate.store import refs


def unshared(workspace: Workspace) -> list[str]:
    name = workspace.settings.remote
    logs = (
        [(ref, id) for ref, id in workspace.store.refs.items() if ref.startswith(refs.LOGS)] if name else []
    )
    fetched = {
        id
        for ref, id in refs.log_tips(workspace.store.refs).items()
        if ref.startswith(f"{refs.FETCHED}{name}/")
    }
    ahead = [id for _, id in logs if id not in fetched]
    if ahead and not workspace.repository.reaches(fetched, ahead):
        return [f"some state has not been pushed to {name}; push it with: git grind sync"]
    return []
