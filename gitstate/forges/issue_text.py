"""Which text of an issue may become a prompt: one that somebody with write access wrote, or labelled."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gitstate.forges.issues import History, Labelling, Version
from gitstate.forges.project import Account

MayWrite = Callable[[Account | None], bool]


class Vouched(NamedTuple):
    """An issue's title and body, as far as people with write access stand behind them."""

    title: str | None
    """None, like the body, if the forge cannot tell how it read."""
    body: str | None
    is_outdated: bool
    """Whether somebody else has, or may have, edited it since."""


def last_labelling(history: History, label: str) -> Labelling | None:
    return next((x for x in reversed(history.labellings) if x.label.lower() == label.lower()), None)


def as_labelled(history: History, labelling: Labelling, may_write: MayWrite) -> Vouched:
    title, body = (
        _followed(versions, labelling.at, may_write) for versions in (history.titles, history.bodies)
    )
    is_outdated = title is not history.titles[-1] or body is not history.bodies[-1]
    return Vouched(title.text, body.text, is_outdated)


def outside_authors(history: History, may_write: MayWrite) -> list[str]:
    """The names of those without write access who wrote or edited the issue."""
    authors = (version.by for version in (*history.titles, *history.bodies))
    return list(dict.fromkeys(name_of(author) for author in authors if not may_write(author)))


def name_of(account: Account | None) -> str:
    return account.login if account else "an unknown user"


def _followed(versions: Sequence[Version], labelled_at: float, may_write: MayWrite) -> Version:
    """The version that was labelled, or the last of those that people with write access made from it.

    Times are in whole seconds, so an edit in the label's own second counts as later. An edit on top of a
    stranger's is not followed: it has the stranger's words in it, and its author may not have noticed them.
    """
    current = versions[0]
    for version in versions[1:]:
        if version.at >= labelled_at and not may_write(version.by):
            break
        current = version
    return current
