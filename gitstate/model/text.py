"""Bounding and cleaning text."""

import re

# These are compiled on first use, which most commands never reach.
_ESCAPES = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)"
_CONTROLS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def safe(text: object) -> str:
    """The text without the escape codes and control characters that could command a terminal."""
    words = str(text)
    if words.replace("\n", "").isprintable():
        return words
    return re.sub(_CONTROLS, "", re.sub(_ESCAPES, "", words))


def flat(text: str) -> str:
    """The text on one line of printable characters."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def shortened(text: str, limit: int) -> str:
    """The text on one line, cut to `limit` characters."""
    line = flat(text)
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def clip(text: str, limit: int) -> str:
    """Keeps both ends: a task says most at its start, a failed check at its end."""
    if len(text) <= limit:
        return text
    start, end = text[: limit // 4], text[-(limit - limit // 4) :]
    return f"{start}\n[... {len(text) - limit:,} characters left out ...]\n{end}"
