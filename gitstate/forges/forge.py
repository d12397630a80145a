"""What we ask of a forge about pull requests, and the parts of its answers that we read."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from gitstate.forges.address import Address
from gitstate.forges.api import Api
from gitstate.forges.project import Account, Project

MergeMethod = Literal["squash", "merge", "rebase"]
CheckState = Literal["passed", "failed", "pending", "skipped", "stopped"]
VerdictState = Literal["approved", "changes_requested", "commented", "dismissed"]


class Home(NamedTuple):
    """The repository that takes the requests, as the forge describes it."""

    name: str
    """OWNER/NAME as it is now; the remote's URL may have an earlier one."""
    may_push: bool
    methods: tuple[MergeMethod, ...]
    """The ways to merge that it allows."""
    parent: str
    """What it is a fork of, if anything."""


class Request(NamedTuple):
    """A pull request."""

    number: int
    url: str
    state: Literal["open", "closed", "merged"]
    body: str
    author: Account | None
    branch: str
    target: str
    head: str
    """The commit at the tip of its branch, as far as the forge has noticed."""
    merge_commit: str
    mergeable: bool | None
    """Whether it is free of conflicts. None while the forge does not say."""
    is_held: bool
    """It is a draft, or the forge says that its own rules are not met."""
    is_queued: bool = False
    """It is in a merge queue, which a push would throw it out of."""


class Check(NamedTuple):
    """The latest result of one CI job or commit status. `stopped` is cancelled, or waiting for a person."""

    name: str
    state: CheckState
    description: str = ""
    url: str = ""
    job: int = 0
    run: int = 0
    """With `job`, its numbers in the forge's own CI. Both are 0 for any other."""


class Remark(NamedTuple):
    """What one person wrote: a review's summary, a comment in a thread, or one in the conversation."""

    id: str
    """Unique among all three kinds."""
    author: Account | None
    body: str
    review: str = ""
    """For a comment in a thread, the id of the review that it came with."""
    is_edited_by_another: bool = False


class Verdict(NamedTuple):
    """A submitted review."""

    remark: Remark
    state: VerdictState
    is_official: bool = False
    """The forge counts it, even if it does not tell us that its author may write."""


class Thread(NamedTuple):
    """An unresolved conversation about one place in a request's change. Drafts are left out of it."""

    id: str
    path: str
    line: int | None
    is_outdated: bool
    remarks: tuple[Remark, ...]


class Forge(Protocol):
    """The pull requests of one repository. Where a `fork` is given, the branch is in that repository."""

    @property
    def project(self) -> Project[Api]: ...

    @property
    def home(self) -> Home: ...

    def request(self, number: int) -> Request: ...

    def requests_from(self, branch: str, target: str, fork: Address | None) -> list[Request]:
        """Every open one, and those that have ended as far as the forge can find them."""

    def open(self, branch: str, target: str, fork: Address | None, title: str, body: str) -> Request: ...

    def set_body(self, request: Request, body: str) -> None: ...

    def label(self, request: Request, label: str) -> None:
        """A label that the repository has keeps its colour and description."""

    def assign(self, request: Request, account: Account) -> None: ...

    def checks(self, commit: str) -> list[Check]: ...

    def rerun(self, check: Check) -> bool:
        """Runs a failed check again, if it has run only once. Returns whether another result is to come."""

    def log_of(self, check: Check, commit: str) -> str:
        """The log of the step that failed, or nothing if the forge has none."""

    def verdicts(self, request: Request) -> list[Verdict]:
        """Oldest first."""

    def threads(self, request: Request) -> Sequence[Thread]: ...

    def merge(self, request: Request, method: MergeMethod, message: str) -> None:
        """Merges `request.head` and no other commit. Raises `ForgeError` if the forge refuses."""
