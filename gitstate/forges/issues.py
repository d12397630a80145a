"""A repository's issues, behind one protocol. The forges differ only in what they tell of an issue's past."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import datetime
from typing import Generic, NamedTuple, TypeVar

from msgspec import Struct

from gitstate.forges.api import Api
from gitstate.forges.project import Account, Project

P = TypeVar("P", bound=Project[Api], covariant=True)


class Label(Struct, frozen=True):
    """A label on an issue."""

    name: str


class Issue(Struct, frozen=True):
    """An issue as it reads now. Anybody may have written that."""

    number: int
    html_url: str
    state: str
    title: str
    created_at: datetime
    updated_at: datetime
    body: str | None = None
    user: Account | None = None
    labels: list[Label] | None = None
    closed_at: datetime | None = None
    pull_request: object = None
    original_author: str = ""
    """On Gitea, who wrote an imported issue. Its `user` then only imported it."""

    @property
    def is_open(self) -> bool:
        return self.state == "open"

    @property
    def label_names(self) -> tuple[str, ...]:
        return tuple(sorted(label.name for label in self.labels or ()))

    def has_label(self, label: str) -> bool:
        return label.lower() in map(str.lower, self.label_names)


class Version(NamedTuple):
    """An issue's title or body, as it read from some moment on."""

    at: float
    by: Account | None
    text: str | None
    """None if the forge does not tell."""


class Labelling(NamedTuple):
    """The event in which somebody added a label."""

    id: str
    label: str
    at: float
    by: Account | None


class History(NamedTuple):
    """What has happened to an issue. Each list starts with the oldest, and ends with the present."""

    titles: Sequence[Version]
    bodies: Sequence[Version]
    labellings: Sequence[Labelling]
    closings: Sequence[float]
    hides_edits: bool = False
    """Whether the forge does not even say if the body was ever edited."""
    shut_at: float = 0
    """When somebody else closed it, if only its author has reopened it since, without write access."""


class Issues(ABC, Generic[P]):
    """The issues of one repository."""

    def __init__(self, project: P) -> None:
        self.project = project
        self._api = project.api
        self._path = f"{project.path}/issues"

    def labelled(self, label: str) -> list[Issue]:
        """The open ones. Gitea lists them all if it does not know the label, and GitHub adds requests."""
        listed = self._api.pages(self._path, Issue, state="open", labels=label)
        return [issue for issue in listed if issue.has_label(label) and not issue.pull_request]

    def find(self, number: int) -> Issue | None:
        """The issue or pull request with this number. None if it never was, or was deleted or moved."""
        found = self._api.find(f"{self._path}/{number}", Issue)
        if found is None:  # A token that has lost its access gets the same answer, but for the list too.
            self._api.get(self._path, list, **dict.fromkeys(self._api.page_size, 1))
        return found if found and found.number == number else None

    def close(self, number: int) -> None:
        self._api.call("PATCH", f"{self._path}/{number}", {"state": "closed"})

    @abstractmethod
    def history(self, issue: Issue) -> History: ...


def title_versions(first: Version, renamings: Sequence[tuple[str, Version]]) -> list[Version]:
    """`first` has the present title. Each renaming is the title that it replaced, and what it made."""
    if not renamings:
        return [first]
    return [first._replace(text=renamings[0][0]), *(version for _, version in renamings)]
