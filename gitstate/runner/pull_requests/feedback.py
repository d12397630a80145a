"""What people have asked for on a pull request, out of all that was written there."""

import re
from collections.abc import Callable, Container, Iterable
from itertools import dropwhile
from typing import NamedTuple

from gitstate.forges.forge import Forge, Remark, Request, Thread, Verdict
from gitstate.model.plan_paths import is_safe
from gitstate.model.text import clip, safe
from gitstate.model.values import Finding

_LONGEST_TEXT = 8000
_COMMAND = re.compile(r"\s*/grind(?:[\s:,]|$)")


class Feedback(NamedTuple):
    """A review, a thread or a comment that may ask for a change."""

    remarks: tuple[Remark, ...]
    """Those that are acted on now."""
    text: str
    thread: Thread | None = None
    is_order: bool = True
    """If not, an agent has to judge whether it asks for a change."""

    @property
    def place(self) -> str:
        assert self.thread
        return f"{self.thread.path}:{self.thread.line}" if self.thread.line else self.thread.path

    def as_finding(self) -> Finding:
        if self.thread and is_safe(self.thread.path):
            return Finding(self.text, self.thread.path, self.thread.line)
        return Finding(self.text)


class Discussion(NamedTuple):
    """What people with write access have said on a request."""

    news: list[Feedback]
    """What has not been dealt with."""
    objections: list[str]
    """What still stands against merging it, whether or not it has been dealt with."""
    approvals: frozenset[str]


def read_discussion(forge: Forge, request: Request, handled: Container[str]) -> Discussion:
    def is_heard(remark: Remark) -> bool:
        return forge.project.is_heard(remark.author, remark.body)

    everyones = forge.verdicts(request)
    verdicts = [verdict for verdict in everyones if is_heard(verdict.remark)]
    opinions = {author(x.remark): x for x in verdicts if x.state != "commented"}.values()
    rejections = _standing_rejections(verdicts)
    threads = forge.threads(request)
    news = select(threads, is_heard, handled, orders=[remark.id for remark in rejections])[0]
    with_threads = {remark.review for item in news for remark in item.remarks}
    comments = (Remark(f"comment-{x.id}", x.user, x.body) for x in forge.project.comments(request.number))
    summaries = (x.remark for x in verdicts if x.state in ("commented", "approved"))
    commands = [x for x in (*summaries, *comments) if _COMMAND.match(x.body) and is_heard(x)]
    for remark in (x for x in (*rejections, *commands) if x.id not in handled):
        is_wordless = not remark.body.strip() and remark.id in with_threads
        news.append(Feedback((remark,), "" if is_wordless else _said(remark)))
    objectors = map(author, _standing_rejections(x for x in everyones if _can_object(forge, x)))
    objections = [f"{name} has requested changes" for name in dict.fromkeys(objectors)]
    firsts = (next(filter(is_heard, thread.remarks), None) for thread in threads)
    if any(first and not _is_approved_since(first, verdicts) for first in firsts):
        objections.append("a thread is unresolved")
    return Discussion(news, objections, frozenset(x.remark.id for x in opinions if x.state == "approved"))


def select(
    threads: Iterable[Thread],
    is_heard: Callable[[Remark], bool],
    handled: Container[str] = (),
    orders: Container[str] = (),
) -> tuple[list[Feedback], int]:
    """The threads with something new to act on, and how many comments were left out for their authors.

    `orders` are the reviews whose comments certainly ask for changes.
    """
    selected, left_out = [], 0
    for thread in threads:
        kept = [remark for remark in thread.remarks if is_heard(remark)]
        if thread.remarks[0] not in kept:  # Replies make no sense without it, unless they are commands.
            kept = [remark for remark in kept if _COMMAND.match(remark.body)]
        left_out += len(thread.remarks) - len(kept)
        if new := tuple(remark for remark in kept if remark.id not in handled):
            text = "\n\n".join(_said(x) if x in new else f"(Dealt with earlier) {_said(x)}" for x in kept)
            is_order = any(_COMMAND.match(remark.body) for remark in new) or (
                new[0] == thread.remarks[0] and new[0].review in orders
            )
            selected.append(Feedback(new, clip(text, _LONGEST_TEXT), thread, is_order))
    return selected, left_out


def author(remark: Remark) -> str:
    return remark.author.login if remark.author else "a deleted account"


def _can_object(forge: Forge, verdict: Verdict) -> bool:
    """A bot starts no rework, but one that was let into the repository can keep us from merging."""
    account = verdict.remark.author
    return verdict.is_official or bool(account and account.type == "Bot") or forge.project.may_write(account)


def _standing_rejections(verdicts: Iterable[Verdict]) -> list[Remark]:
    """The reviews that request changes, and that neither their author's approval nor a dismissal ended."""
    standing: list[Remark] = []
    for remark, state, _ in verdicts:
        if state == "changes_requested":
            standing.append(remark)
        elif state != "commented":
            standing = [other for other in standing if author(other) != author(remark)]
    return standing


def _is_approved_since(remark: Remark, verdicts: Iterable[Verdict]) -> bool:
    """Whether its author has approved the request, in the review that it came with or a later one."""
    since = dropwhile(lambda verdict: verdict.remark.id != remark.review, verdicts)
    return any(state == "approved" and author(review) == author(remark) for review, state, _ in since)


def _said(remark: Remark) -> str:
    words = safe(_COMMAND.sub("", remark.body, 1) if _COMMAND.match(remark.body) else remark.body).strip()
    return clip(f"{author(remark)} wrote: {words}", _LONGEST_TEXT)
