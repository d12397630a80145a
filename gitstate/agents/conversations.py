"""The command with which a person continues an agent's own conversation, in another folder."""

import re
import shlex
from collections.abc import Mapping
from functools import partial
from itertools import islice
from pathlib import Path

from gitstate.agents.accounts import user_folder
from gitstate.agents.events import LINE_LIMIT, Event, EventReader, parse_event, text
from gitstate.agents.session import CLIS

_ID_FIELDS = {
    "claude-code": "session_id",
    "codex": "thread_id",
    "opencode": "sessionID",
    "pi": "id",
    "gemini": "session_id",
}
_ID = re.compile(r"\w[\w-]{7,79}", re.ASCII)
_OPENING_LINES = 200


def resume_command(transcript: Path, environ: Mapping[str, str], scratch: Path) -> str:
    """The command that continues a session's conversation.

    Empty if the agent kept no conversation. `scratch` is a folder where the command may leave a file.
    """
    with transcript.open("rb") as file:
        lines = islice(iter(partial(file.readline, LINE_LIMIT), b""), _OPENING_LINES)
        openings = (_opening(event) for line in lines if (event := parse_event(line)))
        backend, id = next(filter(None, openings), ("", ""))
    match backend:
        case "claude-code":
            return f"claude --resume {id}"
        case "codex":  # Left to itself, it goes back to the slot's folder.
            return f'codex resume --cd "$PWD" {id}'
        case "opencode":  # So does this one, unless the session is imported here.
            export = shlex.quote(str(scratch / "opencode-session.json"))
            return f"opencode export {id} > {export} && opencode import {export} && opencode --session {id}"
        case "pi":
            return f"pi --fork {id}"
        case "gemini":  # Its --resume sees only the sessions of the current folder.
            chats = (user_folder(environ, "GEMINI_CLI_HOME", "") / ".gemini/tmp").glob(
                f"*/chats/*-{id[:8]}.json*"
            )
            return next((shlex.join(("gemini", "--session-file", str(chat))) for chat in chats), "")
    return ""


def _opening(event: Event) -> tuple[str, str] | None:
    """The backend and the conversation's id, if this event starts one."""
    for name, field in _ID_FIELDS.items():
        reader = CLIS[name](name).reader()
        if isinstance(reader, EventReader) and reader.opens_with(event) and _ID.fullmatch(text(event, field)):
            return name, text(event, field)
    return None
