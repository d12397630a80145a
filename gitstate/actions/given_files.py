"""JSON as people hand it in: a file of its own, or a chat's answer with a fenced block."""

import json
from typing import IO

from gitstate.agents.answers import structured
from gitstate.errors import GrindError
from gitstate.model.plans import MAX_BYTES


def text_of(data: bytes, what: str) -> str:
    if len(data) > MAX_BYTES:
        raise GrindError(f"{what} is larger than the limit of {MAX_BYTES // 2**20} MiB")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise GrindError(f"{what} is not UTF-8 (see byte {error.start}); save it as UTF-8") from None
    if "\0" in text:
        raise GrindError(f"{what} holds NUL bytes, so it is not UTF-8 text; save it as UTF-8")
    return text.replace("\r\n", "\n")


def json_of(data: bytes, what: str) -> object:
    text = text_of(data, what)
    value = structured(text, "")
    if value is None:
        raise GrindError(f"{what} {_why_unreadable(text)}")
    return value


def _why_unreadable(text: str) -> str:
    start = text.find("{", max(text.rfind("```json\n"), 0))
    if start < 0:
        return "holds no JSON object" if text.strip() else "is empty"
    try:
        json.JSONDecoder().raw_decode(text, start)
    except json.JSONDecodeError as error:
        found = f"found {text[error.pos]!r}" if error.pos < len(text) else "the text ends there"
        return f"is not valid JSON: {error.msg} (line {error.lineno}, column {error.colno}; {found})"
    except (RecursionError, ValueError):
        return "is not valid JSON: it is nested too deeply, or has too long a number"
    return "must be strict JSON with nothing around it, or have that in a ```json fence"


def read_bounded(file: IO[bytes]) -> bytes:
    """Reads a file up to the limit, and one byte more to tell whether it is over."""
    return file.read(MAX_BYTES + 1)
