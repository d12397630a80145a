"""Pull requests on Gitea and Forgejo."""

import re
from functools import cached_property
from urllib.parse import quote

from msgspec import Struct

from gitstate.forges.address import Address
from gitstate.forges.forge import (
    Check,
    CheckState,
    Home,
    MergeMethod,
    Remark,
    Request,
    Thread,
    Verdict,
    VerdictState,
)
from gitstate.forges.gitea_project import GiteaProject
from gitstate.forges.job_logs import failing_step
from gitstate.forges.project import LABEL_COLOUR, Account

_CHECK_STATES: dict[str, CheckState] = {
    "success": "passed",
    "skipped": "skipped",
    "failure": "failed",
    "error": "failed",
    "pending": "pending",
}
_VERDICTS: dict[str, VerdictState] = {
    "APPROVED": "approved",
    "REQUEST_CHANGES": "changes_requested",
    "COMMENT": "commented",
}
_EVENT = re.compile(r" \((?:push|pull_request\w*)\)$")
"""Gitea's own CI adds it to a job's name, which would hide that the target runs the same job."""


class _Named(Struct, frozen=True):
    id: int
    name: str = ""
    full_name: str = ""
    conclusion: str = ""


class _Permissions(Struct, frozen=True):
    push: bool = False


class _Repository(Struct, frozen=True):
    id: int
    full_name: str
    permissions: _Permissions = _Permissions()
    parent: _Named | None = None
    allow_squash_merge: bool = False
    allow_merge_commits: bool = False
    allow_rebase: bool = False


class _End(Struct, frozen=True):
    label: str
    """The branch's name, even once that is deleted."""
    sha: str
    repo_id: int


class _Request(Struct, frozen=True):
    number: int
    html_url: str
    state: str
    body: str
    user: Account | None
    base: _End
    head: _End
    merged: bool
    merge_commit_sha: str | None
    mergeable: bool
    draft: bool = False

    def plain(self) -> Request:
        return Request(
            self.number,
            self.html_url,
            "merged" if self.merged else "open" if self.state == "open" else "closed",
            self.body,
            self.user,
            self.head.label,
            self.base.label,
            self.head.sha,
            self.merge_commit_sha or "",
            self.mergeable or None,  # It says false while it is still checking, too.
            self.draft,
        )


class _Status(Struct, frozen=True):
    id: int
    context: str
    status: str
    description: str
    target_url: str


class _Review(Struct, frozen=True):
    id: int
    user: Account | None
    state: str
    body: str
    dismissed: bool
    comments_count: int
    official: bool = False


class _Event(Struct, frozen=True):
    type: str
    review_id: int = 0


class _Comment(Struct, frozen=True):
    id: int
    user: Account | None
    body: str
    path: str
    position: int
    original_position: int
    resolver: Account | None
    created_at: str = ""
    updated_at: str = ""


class Gitea:
    """The `Forge` for Gitea and Forgejo."""

    def __init__(self, project: GiteaProject) -> None:
        self.project = project
        self._api = project.api

    @cached_property
    def home(self) -> Home:
        found = self._repository
        allowed: dict[MergeMethod, bool] = {
            "squash": found.allow_squash_merge,
            "merge": found.allow_merge_commits,
            "rebase": found.allow_rebase,
        }
        methods = tuple(method for method, is_allowed in allowed.items() if is_allowed)
        parent = found.parent.full_name if found.parent else ""
        return Home(found.full_name, found.permissions.push, methods, parent)

    def request(self, number: int) -> Request:
        return self._api.get(f"{self._path}/pulls/{number}", _Request).plain()

    def requests_from(self, branch: str, target: str, fork: Address | None) -> list[Request]:
        """Gitea cannot list by branch. It can only name one request, in any state, between two branches."""
        source = self._look_up(fork) if fork else self._repository
        ends = f"{quote(target, safe='')}/{quote(self._head(branch, fork))}"
        one = self._api.find(f"{self._path}/pulls/{ends}", _Request)
        others = self._api.pages(f"{self._path}/pulls", _Request, state="open", sort="oldest")
        found = {request.number: request for request in (*([one] if one else []), *others)}
        return [x.plain() for x in found.values() if (x.head.label, x.head.repo_id) == (branch, source.id)]

    def open(self, branch: str, target: str, fork: Address | None, title: str, body: str) -> Request:
        wanted = {"head": self._head(branch, fork), "base": target, "title": title, "body": body}
        return self._api.post(f"{self._path}/pulls", wanted, _Request).plain()

    def set_body(self, request: Request, body: str) -> None:
        self._api.call("PATCH", f"{self._path}/issues/{request.number}", {"body": body})

    def label(self, request: Request, label: str) -> None:
        path = f"{self._path}/labels"
        found = next((x for x in self._api.pages(path, _Named) if x.name == label), None)
        found = found or self._api.post(path, {"name": label, "color": f"#{LABEL_COLOUR}"}, _Named)
        self._api.call("POST", f"{self._path}/issues/{request.number}/labels", {"labels": [found.id]})

    def assign(self, request: Request, account: Account) -> None:
        self._api.call("PATCH", f"{self._path}/issues/{request.number}", {"assignees": [account.login]})

    def checks(self, commit: str) -> list[Check]:
        found = self._api.pages(f"{self._path}/commits/{commit}/statuses", _Status, sort="leastindex")
        latest = {status.context: status for status in sorted(found, key=lambda status: status.id)}
        return [
            Check(_EVENT.sub("", name), _CHECK_STATES.get(x.status, "stopped"), x.description, x.target_url)
            for name, x in latest.items()
        ]

    def rerun(self, check: Check) -> bool:
        """Its API has no call for that."""
        return False

    def log_of(self, check: Check, commit: str) -> str:
        if "/actions/runs/" not in check.url:
            return ""
        actions = f"{self._path}/actions"
        for run in self._api.pages(f"{actions}/runs", _Named, "workflow_runs", head_sha=commit):
            for job in self._api.pages(f"{actions}/runs/{run.id}/jobs", _Named, "jobs"):
                if job.conclusion == "failure" and check.name.endswith(f" / {job.name}"):
                    return failing_step(self._api.call("GET", f"{actions}/jobs/{job.id}/logs").content)
        return ""

    def verdicts(self, request: Request) -> list[Verdict]:
        reviews = [review for review in self._reviews(request) if review.state in _VERDICTS]
        dismissed = {x.id for x in reviews if x.dismissed} - self._followed_up(request, reviews)
        return [
            Verdict(
                Remark(f"review-{x.id}", x.user, x.body),
                "dismissed" if x.id in dismissed else _VERDICTS[x.state],
                x.official,
            )
            for x in reviews
        ]

    def threads(self, request: Request) -> list[Thread]:
        """A thread is the comments of one review on one line. A reply joins the review that it answers."""
        threads = []
        for review in (x for x in self._reviews(request) if x.comments_count and x.state in _VERDICTS):
            path = f"{self._path}/pulls/{request.number}/reviews/{review.id}/comments"
            places: dict[tuple[str, int, int], list[_Comment]] = {}
            for comment in sorted(self._api.get(path, list[_Comment]), key=lambda comment: comment.id):
                place = comment.path, comment.position, comment.original_position
                places.setdefault(place, []).append(comment)
            for (file, line, _), comments in places.items():
                if not comments[0].resolver:
                    remarks = [
                        Remark(f"comment-{x.id}", x.user, self._said(x), f"review-{review.id}")
                        for x in comments
                    ]
                    threads.append(Thread(remarks[0].id, file, line or None, False, tuple(remarks)))
        return threads

    def merge(self, request: Request, method: MergeMethod, message: str) -> None:
        subject, _, rest = message.partition("\n")
        words = {"MergeTitleField": subject, "MergeMessageField": rest.strip()} if method == "squash" else {}
        body = {"Do": method, "head_commit_id": request.head, **words}
        self._api.call("POST", f"{self._path}/pulls/{request.number}/merge", body)

    def _said(self, comment: _Comment) -> str:
        """Its author is kept, so that the thread still holds a merge back."""
        if comment.updated_at != comment.created_at and self.project.lets_outsiders_edit:
            return "(This text is left out, because somebody else may have edited it.)"
        return comment.body

    def _reviews(self, request: Request) -> list[_Review]:
        return list(self._api.pages(f"{self._path}/pulls/{request.number}/reviews", _Review))

    def _followed_up(self, request: Request, reviews: list[_Review]) -> set[int]:
        """Those that Gitea calls dismissed only because their author has given another verdict since."""
        latest = {x.user: x.id for x in reviews if x.state != "COMMENT"}
        earlier = {x.id for x in reviews if x.dismissed and x.id < latest.get(x.user, 0)}
        if not earlier:
            return earlier
        events = self._api.get(f"{self._path}/issues/{request.number}/timeline", list[_Event])
        return earlier - {event.review_id for event in events if event.type == "dismiss_review"}

    def _head(self, branch: str, fork: Address | None) -> str:
        return f"{fork.owner}:{branch}" if fork else branch

    @property
    def _path(self) -> str:
        return f"repos/{self._repository.full_name}"

    @cached_property
    def _repository(self) -> _Repository:
        return self._look_up(self.project.address)

    def _look_up(self, address: Address) -> _Repository:
        return self._api.get(f"repos/{address.owner}/{address.name}", _Repository)
