"""Cutting the log of a CI job down to the step that failed."""

import re

from gitstate.model.text import safe

_TIME = re.compile(r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ")
_STEP = re.compile(r"(?m)^(?:##\[group\]|::group::)Run ")
_FAILURE = re.compile(r"(?m)^##\[error\]Process completed with exit code.*|^.*❌ +Failure - .*")
_ERROR = re.compile(r"(?m)^##\[error\].*")


def failing_step(log: bytes) -> str:
    """The whole log, if it does not show which step failed."""
    text = safe(_TIME.sub("", log.decode(errors="replace")))
    failures = list(_FAILURE.finditer(text))[:1] or list(_ERROR.finditer(text))[-1:]
    if not failures:
        return text.strip()
    starts = [0, *(step.start() for step in _STEP.finditer(text, 0, failures[0].start()))]
    return text[starts[-1] : failures[0].end()].strip()
