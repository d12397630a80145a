"""The secret that lets a browser act."""

import secrets

from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.files import write_atomically

_BYTES = 24


def board_token(workspace: Workspace, *, renew: bool = False) -> str:
    """Made on first use, and kept in the state folder, which the sandbox hides from sessions and checks."""
    path = workspace.folder / "board-token"
    if renew or not path.exists():
        write_atomically(path, secrets.token_urlsafe(_BYTES).encode(), keep_existing=not renew)
    token = path.read_text(errors="replace").strip()
    if len(token) < _BYTES:
        raise GrindError(f"{path} is damaged; get another token with: git grind web --new-token")
    return token
