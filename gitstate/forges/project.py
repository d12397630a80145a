"""A repository on a forge, with what its issues and its pull requests share: people and comments."""

import re
from abc import ABC, abstractmethod
from contextlib import suppress
from functools import cached_property
from typing import Generic, TypeVar
from urllib.parse import quote

from msgspec import Struct

from gitstate.forges.address import Address
from gitstate.forges.api import Api
from gitstate.forges.errors import ForgeError

A = TypeVar("A", bound=Api, covariant=True)

LABEL_COLOUR = "ededed"
_LONGEST_COMMENT = 60_000
_MARKED = re.compile(r"<!-- git grind (\S[^\n>]*) -->")
_BOT_NAME = re.compile(r".*(\[bot\]|[-_]bot)", re.IGNORECASE)


class Account(Struct, frozen=True):
    """A user or a bot. In GraphQL, ask for `login type: __typename`."""

    login: str
    type: str = ""
    id: int = 0

    @property
    def is_bot(self) -> bool:
        """Gitea says so only of its built-in accounts, by a negative id. Others are known by name."""
        return self.type == "Bot" or self.id < 0 or bool(_BOT_NAME.fullmatch(self.login))


class Comment(Struct, frozen=True):
    """A comment in the conversation of an issue or a pull request."""

    id: int
    body: str
    user: Account | None
    """None for a deleted account."""
    created_at: str = ""
    updated_at: str = ""
    html_url: str = ""


class _Permission(Struct, frozen=True):
    permission: str


def marker(key: str) -> str:
    """The hidden first line of a text of ours. The key is one line, without `>`."""
    return f"<!-- git grind {key} -->"


def key_of(body: str) -> str:
    """The key in the marker that a text starts with, if any. A quotation of our text starts otherwise."""
    found = _MARKED.match(body)
    return found[1] if found else ""


class Project(ABC, Generic[A]):
    """A repository on a forge. It remembers who may write, so make a new one for each look at the forge."""

    def __init__(self, api: A, address: Address) -> None:
        self.api = api
        self.address = address
        self._writers: dict[str, bool] = {}

    @property
    def path(self) -> str:
        """Its path in the REST API."""
        return f"repos/{self.address.owner}/{self.address.name}"

    @cached_property
    def login(self) -> str:
        """The account that we act as. It may well be that of the person who reviews our work."""
        return self._ask_login()

    def may_write(self, account: Account | None) -> bool:
        """Whether the account can push to the repository now."""
        if not account or account.id < 0:
            return False
        if account.login not in self._writers:
            self._writers[account.login] = self._ask_may_write(account.login)
        return self._writers[account.login]

    def is_insider(self, account: Account | None) -> bool:
        """Whether the account is ours, or has write access. It may be a bot's."""
        return bool(account and (self._is_us(account) or self.may_write(account)))

    def is_heard(self, author: Account | None, body: str = "") -> bool:
        """Whether a text is acted on: a person with write access wrote it, and not through us."""
        return bool(author and not author.is_bot and not key_of(body) and self.may_write(author))

    def own_key(self, author: Account | None, body: str) -> str:
        """The key of a text that we posted, from any machine. A stranger's copy of a marker has none."""
        key = key_of(body)
        return key if key and self.is_insider(author) else ""

    def comments(self, number: int) -> list[Comment]:
        """The conversation of an issue or a pull request, oldest first."""
        return list(self.api.pages(f"{self.path}/issues/{number}/comments", Comment))

    def comment_once(self, number: int, key: str, text: str) -> Comment:
        """Posts the text, redacted, unless a comment of ours with this key is there. Returns that comment."""
        if found := self._own_comment(number, key):
            return found
        body = f"{marker(key)}\n{self.api.connection.redact(text)[:_LONGEST_COMMENT]}"
        posted = self.api.post(f"{self.path}/issues/{number}/comments", {"body": body}, Comment)
        first = self._own_comment(number, key) or posted
        if first.id != posted.id:  # Another machine posted at the same moment.
            with suppress(ForgeError):
                self.api.call("DELETE", f"{self.path}/issues/comments/{posted.id}")
        return first

    def _own_comment(self, number: int, key: str) -> Comment | None:
        marked = (comment for comment in self.comments(number) if key_of(comment.body) == key)
        return next((comment for comment in marked if self.own_key(comment.user, comment.body)), None)

    def _is_us(self, account: Account) -> bool:
        # GitHub names an app with this ending in some answers, and without it in others.
        if account.type == "Bot":
            return f"{account.login.removesuffix('[bot]')}[bot]" == self.login
        return account.login == self.login

    @abstractmethod
    def _ask_login(self) -> str: ...

    def _ask_may_write(self, login: str) -> bool:
        found = self.api.find(f"{self.path}/collaborators/{quote(login, safe='')}/permission", _Permission)
        return bool(found and found.permission in ("write", "admin", "owner"))
