"""Choosing the review threads to act on, and the comments in them whose authors are listened to."""

from collections.abc import Iterable
from typing import NamedTuple

from gitstate.forges.github import Comment, Thread
from gitstate.model.values import Finding

_LONGEST_THREAD = 8000


class Feedback(NamedTuple):
    """One review thread, with the text of the comments that are acted on."""

    thread: Thread
    authors: tuple[str, ...]
    text: str

    @property
    def place(self) -> str:
        return f"{self.thread.path}:{self.thread.line}" if self.thread.line else self.thread.path

    def as_finding(self) -> Finding:
        return Finding(self.text, self.thread.path, self.thread.line)


def select(threads: Iterable[tuple[Thread, list[Comment]]], *, everyone: bool) -> tuple[list[Feedback], int]:
    """The threads to act on, and how many comments were left out for being other people's."""
    selected, left_out = [], 0
    for thread, comments in threads:
        submitted = [comment for comment in comments if comment.state != "PENDING"]
        kept = [comment for comment in submitted if everyone or _is_the_owners(comment)]
        if kept and kept[0] is submitted[0]:
            text = "\n\n".join(f"{_author(comment)} wrote: {comment.body.strip()}" for comment in kept)
            selected.append(Feedback(thread, tuple(map(_author, kept)), _shortened(text)))
            left_out += len(submitted) - len(kept)
        else:
            left_out += len(submitted)
    return selected, left_out


def _is_the_owners(comment: Comment) -> bool:
    # Whoever may write to the repository can edit anybody's comment.
    return comment.viewer_did_author and comment.editor in (None, comment.author)


def _author(comment: Comment) -> str:
    return comment.author.login if comment.author else "a deleted account"


def _shortened(text: str) -> str:
    """A long thread's request is at its start, and its conclusion at its end."""
    half = _LONGEST_THREAD // 2
    return text if len(text) <= _LONGEST_THREAD else f"{text[:half]}\n[...]\n{text[-half:]}"
