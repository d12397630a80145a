"""Readable ids from titles."""

import re
import unicodedata


def slug(title: str) -> str:
    letters = unicodedata.normalize("NFKD", title[:200]).encode("ascii", "ignore").decode().lower()
    words = "-".join(re.findall(r"[a-z0-9]+", letters))
    return (words if len(words) <= 28 else words[:29].rsplit("-", 1)[0][:28]) or "task"


def branch_stem(id: str) -> str:
    """What of an id can stand in a branch's name. It may be nothing."""
    return re.sub(r"[^\w-]+", "-", id).strip("-")[:80]


def issue_id(number: int) -> str:
    """The id of an issue's task. Unlike `#12`, it needs no quotes in a shell."""
    return f"issue-{number}"
