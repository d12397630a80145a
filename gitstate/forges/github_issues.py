"""The past of an issue on GitHub, which keeps every revision of its text with who made it."""

from datetime import datetime

from gitstate.forges.gh import PAGE, Node
from gitstate.forges.github_project import GitHubProject
from gitstate.forges.issues import History, Issue, Issues, Label, Labelling, Version, title_versions
from gitstate.forges.project import Account

_WHO = "{ login type: __typename }"
_HISTORY = f"""query IssueHistory($owner: String!, $name: String!, $number: Int!, $after: String) {{
  repository(owner: $owner, name: $name) {{ issue(number: $number) {{
    title body lastEditedAt author {_WHO} editor {_WHO}
    timelineItems(first: 100, after: $after, itemTypes: [LABELED_EVENT, RENAMED_TITLE_EVENT, CLOSED_EVENT]) {{
      nodes {{
        kind: __typename
        ... on LabeledEvent {{ id createdAt actor {_WHO} label {{ name }} }}
        ... on RenamedTitleEvent {{ createdAt actor {_WHO} previousTitle currentTitle }}
        ... on ClosedEvent {{ createdAt }} }}
      {PAGE} }} }} }} }}"""
_EDITS = f"""query IssueEdits($owner: String!, $name: String!, $number: Int!, $after: String) {{
  repository(owner: $owner, name: $name) {{ issue(number: $number) {{
    userContentEdits(first: 100, after: $after) {{
      nodes {{ editedAt deletedAt diff editor {_WHO} }} {PAGE} }} }} }} }}"""


class _Present(Node, frozen=True):
    title: str
    body: str
    last_edited_at: datetime | None
    author: Account | None
    editor: Account | None
    timeline_items: object


class _Event(Node, frozen=True):
    kind: str
    created_at: datetime
    id: str = ""
    actor: Account | None = None
    label: Label | None = None
    previous_title: str = ""
    current_title: str = ""


class _Edit(Node, frozen=True):
    edited_at: datetime
    deleted_at: datetime | None
    diff: str | None
    editor: Account | None


class GitHubIssues(Issues[GitHubProject]):
    """The issues of a repository on GitHub."""

    def history(self, issue: Issue) -> History:
        api, variables = self.project.api, self.project.place | {"number": issue.number}
        present = api.read(api.ask(_HISTORY, variables, "repository.issue"), _Present)
        path = "repository.issue.timelineItems"
        events = list(api.nodes(_HISTORY, variables, path, _Event, present.timeline_items))
        first = Version(issue.created_at.timestamp(), present.author, present.title)
        renamings = [
            (x.previous_title, Version(x.created_at.timestamp(), x.actor, x.current_title))
            for x in events
            if x.kind == "RenamedTitleEvent"
        ]
        return History(
            title_versions(first, renamings),
            self._bodies(first._replace(text=present.body), present, variables),
            [Labelling(x.id, x.label.name, x.created_at.timestamp(), x.actor) for x in events if x.label],
            [x.created_at.timestamp() for x in events if x.kind == "ClosedEvent"],
        )

    def _bodies(self, first: Version, present: _Present, variables: dict[str, object]) -> list[Version]:
        if not present.last_edited_at:
            return [first]
        listed = self.project.api.nodes(_EDITS, variables, "repository.issue.userContentEdits", _Edit)
        edits = list(listed)[::-1]  # They come newest first, which alone orders those of one second.
        edits.sort(key=lambda edit: edit.edited_at)
        # In practice `diff` is the whole text. No schema promises that, so the last one must show it.
        has_texts = bool(edits) and edits[-1].diff == present.body
        versions = [
            Version(x.edited_at.timestamp(), x.editor, x.diff if has_texts and not x.deleted_at else None)
            for x in edits
        ]
        if not (versions[1:] and versions[0].at == first.at):
            versions.insert(0, first._replace(text=None))
        if not has_texts:
            versions.append(Version(present.last_edited_at.timestamp(), present.editor, present.body))
        return versions
