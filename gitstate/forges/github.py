"""What we ask of GitHub, and the parts of its answers that we read."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

from gitstate.forges.gh import Node as _Node
from gitstate.forges.github_project import GitHubProject
from gitstate.model.values import PullRequest

T = TypeVar("T")

_LABEL_COLOUR = "ededed"
_PAGE = "pageInfo { hasNextPage endCursor }"
_REQUEST = "number url state mergeable body baseRefName isCrossRepository author { login }"
_COMMENTS = f"nodes {{ body state viewerDidAuthor author {{ login }} editor {{ login }} }} {_PAGE}"

_REPOSITORY = """query Repository($owner: String!, $name: String!) {
  repository(owner: $owner, name: $name) { id nameWithOwner } }"""
_LABEL = """query Label($owner: String!, $name: String!, $label: String!) {
  repository(owner: $owner, name: $name) { label(name: $label) { name } } }"""
_REQUESTS = f"""query Requests($owner: String!, $name: String!, $branch: String!, $after: String) {{
  repository(owner: $owner, name: $name) {{
    pullRequests(headRefName: $branch, first: 100, after: $after) {{
      nodes {{ {_REQUEST} }} {_PAGE} }} }} }}"""
_OPEN = f"""mutation Open($input: CreatePullRequestInput!) {{
  createPullRequest(input: $input) {{ pullRequest {{ {_REQUEST} }} }} }}"""
_THREADS = f"""query Threads($owner: String!, $name: String!, $number: Int!, $after: String) {{
  repository(owner: $owner, name: $name) {{ pullRequest(number: $number) {{
    reviewThreads(first: 100, after: $after) {{
      nodes {{ id path line isResolved isOutdated comments(first: 100) {{ {_COMMENTS} }} }}
      {_PAGE} }} }} }} }}"""
_REPLIES = f"""query Replies($thread: ID!, $after: String) {{
  node(id: $thread) {{ ... on PullRequestReviewThread {{
    comments(first: 100, after: $after) {{ {_COMMENTS} }} }} }} }}"""


class Account(_Node, frozen=True):
    """A user or a bot on GitHub."""

    login: str


class Request(_Node, frozen=True):
    """A pull request, as GitHub reports it."""

    number: int
    url: str
    state: str
    mergeable: str
    body: str
    base_ref_name: str
    is_cross_repository: bool
    author: Account | None


class Comment(_Node, frozen=True):
    """One comment in a review thread."""

    body: str
    state: str
    viewer_did_author: bool
    author: Account | None
    """None for a deleted account."""
    editor: Account | None


class Thread(_Node, frozen=True):
    """A review thread: a conversation about one place in a pull request's change."""

    id: str
    path: str
    line: int | None
    is_resolved: bool
    is_outdated: bool


class Project(_Node, frozen=True):
    """A repository on GitHub."""

    id: str
    name_with_owner: str
    """As it is now; the remote's URL may have an earlier name."""


class GitHub:
    """One repository there."""

    def __init__(self, project: GitHubProject) -> None:
        self._api, self._place = project.api, project.place
        self._ask, self._read = project.api.ask, project.api.read

    def project(self) -> Project:
        return self._read(self._ask(_REPOSITORY, self._place, "repository"), Project)

    def requests_from(self, branch: str) -> list[Request]:
        """In any state. A fork's branch of the same name is another branch."""
        nodes = self._nodes(_REQUESTS, self._place | {"branch": branch}, "repository.pullRequests")
        requests = (self._read(node, Request) for node in nodes)
        return [request for request in requests if not request.is_cross_repository]

    def recorded(self, ours: PullRequest) -> Request | None:
        return next((request for request in self.requests_from(ours.branch) if request.url == ours.url), None)

    def open(self, project: Project, branch: str, target: str, title: str, body: str) -> Request:
        input = {"repositoryId": project.id, "headRefName": branch, "baseRefName": target}
        variables = {"input": input | {"title": title, "body": body}}
        return self._read(self._ask(_OPEN, variables, "createPullRequest.pullRequest"), Request)

    def label(self, project: Project, request: Request, label: str) -> None:
        """A label that the repository has keeps its colour and description."""
        if not self._ask(_LABEL, self._place | {"label": label}, "repository.label"):
            self._post(project, "labels", {"name": label, "color": _LABEL_COLOUR})
        self._post(project, f"issues/{request.number}/labels", {"labels": [label]})

    def assign(self, project: Project, request: Request, account: Account) -> None:
        self._post(project, f"issues/{request.number}/assignees", {"assignees": [account.login]})

    def unresolved_threads(self, request: Request) -> Iterator[tuple[Thread, list[Comment]]]:
        variables = {**self._place, "number": request.number}
        for node in self._nodes(_THREADS, variables, "repository.pullRequest.reviewThreads"):
            thread = self._read(node, Thread)
            if not thread.is_resolved:
                comments = self._nodes(_REPLIES, {"thread": thread.id}, "node.comments", node.get("comments"))
                yield thread, [self._read(comment, Comment) for comment in comments]

    def _nodes(
        self, query: str, variables: Mapping[str, object], path: str, first_page: object = None
    ) -> Iterator[dict[str, object]]:
        return self._api.nodes(query, variables, path, dict[str, object], first_page)

    def _post(self, project: Project, path: str, body: Mapping[str, object]) -> None:
        self._api.call("POST", f"repos/{project.name_with_owner}/{path}", body)
