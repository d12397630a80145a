"""Pull requests on GitHub."""

from functools import cached_property

from msgspec import Struct

from gitstate.agents.events import field
from gitstate.forges.address import Address
from gitstate.forges.errors import ForgeError, Outage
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
from gitstate.forges.gh import PAGE, Node
from gitstate.forges.github_project import GitHubProject
from gitstate.forges.job_logs import failing_step
from gitstate.forges.project import LABEL_COLOUR, Account

_AUTHOR = "author { login type: __typename }"
_REQUEST = f"""number url state body {_AUTHOR} baseRefName headRefName headRefOid
  headRepository {{ id }} mergeCommit {{ oid }} mergeable mergeStateStatus isDraft isInMergeQueue"""
_COMMENTS = f"nodes {{ id body state {_AUTHOR} editor {{ login }} pullRequestReview {{ id }} }} {PAGE}"
_PLACE = "$owner: String!, $name: String!"
_HERE = "repository(owner: $owner, name: $name)"

_REPOSITORY = f"""query Repository({_PLACE}) {{ {_HERE} {{
  id nameWithOwner viewerPermission parent {{ nameWithOwner }}
  squashMergeAllowed mergeCommitAllowed rebaseMergeAllowed }} }}"""
_LABEL = f"query Label({_PLACE}, $label: String!) {{ {_HERE} {{ label(name: $label) {{ name }} }} }}"
_ONE_REQUEST = f"""query Request({_PLACE}, $number: Int!) {{ {_HERE} {{
  pullRequest(number: $number) {{ {_REQUEST} }} }} }}"""
_REQUESTS = f"""query Requests({_PLACE}, $branch: String!, $after: String) {{ {_HERE} {{
  pullRequests(headRefName: $branch, first: 100, after: $after) {{ nodes {{ {_REQUEST} }} {PAGE} }} }} }}"""
_OPEN = f"""mutation Open($input: CreatePullRequestInput!) {{
  createPullRequest(input: $input) {{ pullRequest {{ {_REQUEST} }} }} }}"""
_CHECKS = f"""query Checks({_PLACE}, $commit: GitObjectID!, $after: String) {{ {_HERE} {{
  object(oid: $commit) {{ ... on Commit {{ statusCheckRollup {{ contexts(first: 100, after: $after) {{
    nodes {{
      ... on StatusContext {{ name: context state description url: targetUrl }}
      ... on CheckRun {{ name conclusion description: title summary url: detailsUrl databaseId
        checkSuite {{ workflowRun {{ databaseId event workflow {{ name }} }} }} }} }}
    {PAGE} }} }} }} }} }} }}"""
_REVIEWS = f"""query Reviews({_PLACE}, $number: Int!, $after: String) {{ {_HERE} {{
  pullRequest(number: $number) {{ reviews(first: 100, after: $after) {{
    nodes {{ id body state {_AUTHOR} }} {PAGE} }} }} }} }}"""
_THREADS = f"""query Threads({_PLACE}, $number: Int!, $after: String) {{ {_HERE} {{
  pullRequest(number: $number) {{ reviewThreads(first: 50, after: $after) {{
    nodes {{ id path line originalLine isResolved isOutdated comments(first: 20) {{ {_COMMENTS} }} }}
    {PAGE} }} }} }} }}"""
_REPLIES = f"""query Replies($thread: ID!, $after: String) {{
  node(id: $thread) {{ ... on PullRequestReviewThread {{
    comments(first: 100, after: $after) {{ {_COMMENTS} }} }} }} }}"""

_CHECK_STATES: dict[str | None, CheckState] = {
    "SUCCESS": "passed",
    "NEUTRAL": "skipped",
    "SKIPPED": "skipped",
    "FAILURE": "failed",
    "ERROR": "failed",
    "TIMED_OUT": "failed",
    "STARTUP_FAILURE": "failed",
    "PENDING": "pending",
    "EXPECTED": "pending",
    None: "pending",
}
_VERDICTS: dict[str, VerdictState] = {
    "APPROVED": "approved",
    "CHANGES_REQUESTED": "changes_requested",
    "COMMENTED": "commented",
    "DISMISSED": "dismissed",
}


class _Reference(Node, frozen=True):
    id: str = ""
    oid: str = ""
    name: str = ""
    name_with_owner: str = ""


class _Repository(Node, frozen=True):
    id: str
    name_with_owner: str
    viewer_permission: str | None
    parent: _Reference | None
    squash_merge_allowed: bool
    merge_commit_allowed: bool
    rebase_merge_allowed: bool


class _Request(Node, frozen=True):
    number: int
    url: str
    state: str
    body: str
    author: Account | None
    base_ref_name: str
    head_ref_name: str
    head_ref_oid: str
    head_repository: _Reference | None
    merge_commit: _Reference | None
    mergeable: str
    merge_state_status: str
    is_draft: bool
    is_in_merge_queue: bool

    def plain(self) -> Request:
        is_known = "UNKNOWN" not in (self.mergeable, self.merge_state_status)
        return Request(
            self.number,
            self.url,
            "open" if self.state == "OPEN" else "merged" if self.state == "MERGED" else "closed",
            self.body,
            self.author,
            self.head_ref_name,
            self.base_ref_name,
            self.head_ref_oid,
            self.merge_commit.oid if self.merge_commit else "",
            self.mergeable == "MERGEABLE" if is_known else None,
            # GitHub lets an admin's token merge past the rules, so we have to keep to them ourselves.
            self.is_draft or self.merge_state_status in ("BLOCKED", "BEHIND", "DRAFT"),
            self.is_in_merge_queue,
        )


class _WorkflowRun(Node, frozen=True):
    database_id: int
    event: str
    workflow: _Reference


class _Suite(Node, frozen=True):
    workflow_run: _WorkflowRun | None = None


class _Context(Node, frozen=True):
    name: str
    state: str | None = None
    conclusion: str | None = None
    description: str | None = None
    summary: str | None = None
    url: str | None = None
    database_id: int | None = None
    check_suite: _Suite = _Suite()

    def plain(self) -> Check:
        run = self.check_suite.workflow_run
        return Check(
            f"{run.workflow.name} / {self.name}" if run else self.name,
            _CHECK_STATES.get(self.state or self.conclusion, "stopped"),
            "\n".join(filter(None, (self.description, self.summary))),
            self.url or "",
            (self.database_id or 0) if run else 0,
            run.database_id if run else 0,
        )


class _Attempt(Struct, frozen=True):
    status: str
    conclusion: str | None
    run_attempt: int


class _Remark(Node, frozen=True):
    id: str
    body: str
    state: str
    author: Account | None
    editor: Account | None = None
    pull_request_review: _Reference | None = None

    def plain(self) -> Remark:
        review = self.pull_request_review.id if self.pull_request_review else ""
        is_edited = bool(self.editor and (not self.author or self.editor.login != self.author.login))
        return Remark(self.id, self.author, self.body, review, is_edited)


class _Thread(Node, frozen=True):
    id: str
    path: str
    line: int | None
    original_line: int | None
    is_resolved: bool
    is_outdated: bool
    comments: object


class GitHub:
    """The `Forge` for GitHub."""

    def __init__(self, project: GitHubProject) -> None:
        self.project = project
        self._api = project.api
        self._rerunning: set[int] = set()

    @cached_property
    def home(self) -> Home:
        found = self._repository
        allowed: dict[MergeMethod, bool] = {
            "squash": found.squash_merge_allowed,
            "merge": found.merge_commit_allowed,
            "rebase": found.rebase_merge_allowed,
        }
        return Home(
            found.name_with_owner,
            found.viewer_permission not in ("READ", "TRIAGE"),  # An app is told nothing.
            tuple(method for method, is_allowed in allowed.items() if is_allowed),
            found.parent.name_with_owner if found.parent else "",
        )

    def request(self, number: int) -> Request:
        found = self._api.ask(_ONE_REQUEST, self.project.place | {"number": number}, "repository.pullRequest")
        return self._api.read(found, _Request).plain()

    def requests_from(self, branch: str, target: str, fork: Address | None) -> list[Request]:
        source = self._look_up(fork) if fork else self._repository
        variables = self.project.place | {"branch": branch}
        found = self._api.nodes(_REQUESTS, variables, "repository.pullRequests", _Request)
        return [x.plain() for x in found if x.head_repository and x.head_repository.id == source.id]

    def open(self, branch: str, target: str, fork: Address | None, title: str, body: str) -> Request:
        input = {"repositoryId": self._repository.id, "headRefName": branch, "baseRefName": target}
        if fork:
            source = self._look_up(fork)
            owner = source.name_with_owner.partition("/")[0]
            input |= {"headRefName": f"{owner}:{branch}", "headRepositoryId": source.id}
        variables = {"input": input | {"title": title, "body": body}}
        made = self._api.ask(_OPEN, variables, "createPullRequest.pullRequest")
        return self._api.read(made, _Request).plain()

    def set_body(self, request: Request, body: str) -> None:
        self._api.call("PATCH", f"{self._path}/pulls/{request.number}", {"body": body})

    def label(self, request: Request, label: str) -> None:
        if not self._api.ask(_LABEL, self.project.place | {"label": label}, "repository.label"):
            self._api.call("POST", f"{self._path}/labels", {"name": label, "color": LABEL_COLOUR})
        self._api.call("POST", f"{self._path}/issues/{request.number}/labels", {"labels": [label]})

    def assign(self, request: Request, account: Account) -> None:
        path = f"{self._path}/issues/{request.number}/assignees"
        self._api.call("POST", path, {"assignees": [account.login]})

    def checks(self, commit: str) -> list[Check]:
        variables, path = self.project.place | {"commit": commit}, "repository.object.statusCheckRollup"
        if not (rollup := self._api.ask(_CHECKS, variables, path)):
            return []
        found = self._api.nodes(_CHECKS, variables, f"{path}.contexts", _Context, field(rollup, "contexts"))
        # A workflow that was started twice on one commit is listed twice.
        latest = {}
        for context in sorted(found, key=lambda context: context.database_id or 0):
            run, check = context.check_suite.workflow_run, context.plain()
            latest[check.name, run and run.event] = check
        return list(latest.values())

    def rerun(self, check: Check) -> bool:
        if not check.run:
            return False
        path = f"{self._path}/actions/runs/{check.run}"
        try:
            if check.run in self._rerunning:
                return True
            run = self._api.get(path, _Attempt)
            if run.status != "completed":
                return True
            if run.run_attempt > 1:
                return run.conclusion == "success"  # Then the failure that we saw is out of date.
            try:
                self._api.call("POST", f"{path}/rerun-failed-jobs", {})
            except ForgeError:
                if self._api.get(path, _Attempt).run_attempt == 1:  # Otherwise another machine was first.
                    raise
        except Outage:
            raise
        except ForgeError:  # Not every token may.
            return False
        self._rerunning.add(check.run)
        return True

    def log_of(self, check: Check, commit: str) -> str:
        path = f"{self._path}/actions/jobs/{check.job}/logs"
        return failing_step(self._api.call("GET", path).content) if check.job else ""

    def verdicts(self, request: Request) -> list[Verdict]:
        variables = self.project.place | {"number": request.number}
        found = self._api.nodes(_REVIEWS, variables, "repository.pullRequest.reviews", _Remark)
        return [Verdict(x.plain(), _VERDICTS[x.state]) for x in found if x.state in _VERDICTS]

    def threads(self, request: Request) -> list[Thread]:
        variables, threads = self.project.place | {"number": request.number}, []
        for x in self._api.nodes(_THREADS, variables, "repository.pullRequest.reviewThreads", _Thread):
            if x.is_resolved:
                continue
            found = self._api.nodes(_REPLIES, {"thread": x.id}, "node.comments", _Remark, x.comments)
            if remarks := tuple(comment.plain() for comment in found if comment.state != "PENDING"):
                threads.append(Thread(x.id, x.path, x.line or x.original_line, x.is_outdated, remarks))
        return threads

    def merge(self, request: Request, method: MergeMethod, message: str) -> None:
        subject, _, rest = message.partition("\n")
        words = {"commit_title": subject, "commit_message": rest.strip()} if method == "squash" else {}
        body = {"sha": request.head, "merge_method": method, **words}
        self._api.call("PUT", f"{self._path}/pulls/{request.number}/merge", body)

    @property
    def _path(self) -> str:
        return f"repos/{self._repository.name_with_owner}"

    @cached_property
    def _repository(self) -> _Repository:
        return self._look_up(self.project.address)

    def _look_up(self, address: Address) -> _Repository:
        found = self._api.ask(_REPOSITORY, {"owner": address.owner, "name": address.name}, "repository")
        return self._api.read(found, _Repository)
