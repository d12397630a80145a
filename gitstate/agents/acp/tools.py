"""An ACP agent's tool calls, and which of them a role may make."""

import os
import re
from pathlib import Path

from gitstate.agents.backend import Request
from gitstate.agents.events import Event, items, text
from gitstate.agents.needs import texts_in
from gitstate.sandbox.policy import is_within

_READS = ("read", "search", "think")
_WRITES = ("edit", "delete", "move")
_DENIAL = re.compile(r"EACCES|EPERM|EROFS|permi(ssion|tted)|read-only|denied|reject|prevents you", re.I)


class ToolCall:
    """What is known of one call. Each message about it has only the fields that changed."""

    def __init__(self) -> None:
        self.kind = self.title = self.status = ""
        self.paths: list[str] = []
        self.is_denied = False
        """It failed for want of a permission, and not by a mistake such as an edit that does not match."""

    def update(self, fields: Event) -> None:
        self.kind = text(fields, "kind") or self.kind
        self.title = text(fields, "title") or self.title
        self.status = text(fields, "status") or self.status
        places = *items(fields, "locations"), *items(fields, "content")
        self.paths = list(dict.fromkeys(filter(None, (text(x, "path") for x in places)))) or self.paths
        if self.status == "failed":
            reason = " ".join(texts_in([fields.get("content"), fields.get("rawOutput")]))
            for path in self.paths:  # A file's name is no reason.
                reason = reason.replace(path, "")
            self.is_denied |= bool(_DENIAL.search(reason))

    @property
    def is_write(self) -> bool:
        return self.kind in _WRITES

    def is_allowed(self, request: Request) -> bool:
        if request.read_only:
            return self.kind in _READS
        if request.is_confined or request.skip_permissions or not self.is_write:
            return True
        worktree = Path(os.path.realpath(request.cwd))
        return all(is_within(Path(os.path.realpath(worktree / path)), [worktree]) for path in self.paths)
