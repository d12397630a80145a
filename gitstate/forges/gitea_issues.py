"""The past of an issue on Gitea. Its API tells of labels and titles, but not of edits to the body."""

import math
import re
from datetime import datetime

import msgspec
from msgspec import Struct

from gitstate.forges.gitea_project import GiteaProject
from gitstate.forges.issues import History, Issue, Issues, Label, Labelling, Version, title_versions
from gitstate.forges.project import Account

_ADDED = "1"
"""The body of a label's event, unless the label was removed."""
_TIME = re.compile(r'<relative-time [^>]*\bdatetime="([^"]+)"')


class _Event(Struct, frozen=True):
    id: int
    type: str
    created_at: datetime
    user: Account | None = None
    body: str = ""
    label: Label | None = None
    old_title: str = ""
    new_title: str = ""


class _Revision(Struct, frozen=True):
    name: str
    """A line of the menu, in HTML."""


class _Menu(Struct, frozen=True):
    results: list[_Revision] | None


class GiteaIssues(Issues[GiteaProject]):
    """The issues of a repository on Gitea or Forgejo."""

    def history(self, issue: Issue) -> History:
        events = self._timeline(issue)
        first = Version(
            issue.created_at.timestamp(), None if issue.original_author else issue.user, issue.title
        )
        renamings = [
            (x.old_title, Version(x.created_at.timestamp(), x.user, x.new_title))
            for x in events
            if x.type == "change_title"
        ]
        labellings = [
            Labelling(str(x.id), x.label.name, x.created_at.timestamp(), x.user)
            for x in events
            if x.type == "label" and x.label and x.body == _ADDED
        ]
        # Beside its author, only those who may write to the repository's issues can edit it.
        editor = None if self.project.lets_outsiders_edit else first.by
        edited_at = None if self.project.is_heard(editor) else self._last_edit(issue)
        bodies = [first._replace(text=issue.body or "")]
        if edited_at is not None:
            now = self.find(issue.number)  # It may have been edited since it was read.
            text = bodies[0].text if now and now.body == issue.body else None
            bodies = [first._replace(text=None), Version(edited_at, editor, text)]
        closings = [x.created_at.timestamp() for x in events if x.type == "close"]
        titles, shut_at = title_versions(first, renamings), self._shut_at(issue, events)
        return History(titles, bodies, labellings, closings, edited_at == math.inf, shut_at)

    def _shut_at(self, issue: Issue, events: list[_Event]) -> float:
        """Unlike GitHub, Gitea lets an issue's author reopen it whoever has closed it."""
        changes = [x for x in events if x.type in ("close", "reopen")]
        if not changes or self.project.may_write(issue.user):
            return 0
        others = [x for x in changes if not (x.user and issue.user and x.user.id == issue.user.id)]
        return others[-1].created_at.timestamp() if others and others[-1].type == "close" else 0

    def _timeline(self, issue: Issue) -> list[_Event]:
        """Mentions in private repositories are dropped after paging, so an empty page may not be the last.

        Asked for no page, Gitea sends all. The pages are for a version that does not.
        """
        path = f"{self._path}/{issue.number}/timeline"
        whole = self._api.read(self._api.get(path, object) or [], list[_Event])
        return max(whole, list(self._api.pages(path, _Event)), key=len)

    def _last_edit(self, issue: Issue) -> float | None:
        """When the body was last edited: None for never, and infinity if that cannot be known.

        Only the web page's menu of revisions tells, and it takes no token, so the issue must be public.
        """
        address = self.project.address
        reply = self.project.api.visit(
            f"{address.owner}/{address.name}/issues/{issue.number}/content-history/list?comment_id=0"
        )
        try:
            revisions = msgspec.json.decode(reply.content, type=_Menu).results or []
            times = [datetime.fromisoformat(x).timestamp() for y in revisions for x in _TIME.findall(y.name)]
        except (ValueError, msgspec.DecodeError):
            return math.inf
        if reply.status != 200 or len(times) != len(revisions):
            return math.inf
        return max(times) if times[1:] else None  # The first is the issue as it was opened.
